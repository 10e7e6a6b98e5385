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
        # The layers of docs/architecture.md, from the first. Each rule keeps one out of those before it.
        conditions:
          files: ["!$test", "${base-path}/internal/base/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/conditions, desc: it is in a later layer}
        kube:
          files: ["!$test", "${base-path}/{internal/base,conditions}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/internal/kube, desc: it is in a later layer}
        model:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/fit, desc: it is in a later layer}
            - {pkg: github.com/unschedwatch/unschedwatch/recent, desc: it is in a later layer}
            - {pkg: github.com/unschedwatch/unschedwatch/dra, desc: it is in a later layer}
        sim:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube,fit,recent,dra}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/internal/sim, desc: it is in a later layer}
        answers:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube,fit,recent,dra,internal/sim}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/explain, desc: it is in a later layer}
            - {pkg: github.com/unschedwatch/unschedwatch/demand, desc: it is in a later layer}
            - {pkg: github.com/unschedwatch/unschedwatch/scenario, desc: it is in a later layer}
        source:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube,fit,recent,dra,internal/sim,explain,demand,scenario}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/internal/source, desc: it is in a later layer}
        clients:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube,fit,recent,dra,internal/sim,explain,demand,scenario,internal/source}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/lister, desc: it is in a later layer}
            - {pkg: github.com/unschedwatch/unschedwatch/reset, desc: it is in a later layer}
            - {pkg: github.com/unschedwatch/unschedwatch/await, desc: it is in a later layer}
        app:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube,fit,recent,dra,internal/sim,explain,demand,scenario,internal/source,lister,reset,await}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/internal/app, desc: it is in a later layer}
        cli:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube,fit,recent,dra,internal/sim,explain,demand,scenario,internal/source,lister,reset,await,internal/app}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/internal/cli, desc: it is in a later layer}
        testing:
          files: ["!$test", "${base-path}/{internal/base,conditions,internal/kube,fit,recent,dra,internal/sim,explain,demand,scenario,internal/source,lister,reset,await,internal/app,internal/cli}/**"]
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/internal/testing, desc: it is in a later layer}
        # Embedders must not inherit the command's dependencies.
        library:
          list-mode: strict
          files:
            - "!$test"
            - "${base-path}/{internal/base,conditions,internal/kube,fit,recent,internal/sim,explain,demand,scenario,lister,reset,await}/**"
            - "${base-path}/internal/source/*.go"
          allow:
            - $gostd
            - github.com/unschedwatch/unschedwatch
            - google.golang.org/protobuf/encoding/protowire
            - k8s.io/api
            - k8s.io/apimachinery
            - k8s.io/client-go
            - k8s.io/component-helpers
            - k8s.io/klog/v2
            - k8s.io/utils
            - sigs.k8s.io/yaml
          deny:
            - {pkg: github.com/unschedwatch/unschedwatch/internal/source/, desc: only the command reads and writes files}
            - {pkg: github.com/unschedwatch/unschedwatch/dra, desc: only those who import it are to compile CEL}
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
