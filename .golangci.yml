version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        # Embedders must not inherit the command's dependencies.
        library:
          list-mode: strict
          files:
            - "!$test"
            - "**/await/*.go"
            - "**/conditions/*.go"
            - "**/demand/*.go"
            - "**/explain/*.go"
            - "**/fit/*.go"
            - "**/lister/*.go"
            - "**/recent/*.go"
            - "**/reset/*.go"
          allow:
            - $gostd
            - github.com/unschedwatch/unschedwatch
            - k8s.io/api
            - k8s.io/apimachinery
            - k8s.io/client-go
            - k8s.io/component-helpers
            - k8s.io/klog/v2
            - k8s.io/utils
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # Counts read from metrics are whole numbers, and a test may go on after a wrong error.
      disable: [float-compare, require-error]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/unschedwatch/unschedwatch]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
