version: 2
project_name: unschedwatch
builds:
  - main: ./cmd/unschedwatch
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{.Version}}"]
    mod_timestamp: "{{.CommitTimestamp}}"
    targets: [linux_amd64, linux_arm64, darwin_arm64, darwin_amd64, windows_amd64]
archives:
  - files: [LICENSE, README.md, "docs/*"]
    format_overrides:
      - goos: windows
        formats: [zip]
release:
  disable: true
