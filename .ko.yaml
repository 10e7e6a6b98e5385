# ko's default base image is static, has CA certificates and runs as non-root.
defaultPlatforms: [linux/amd64, linux/arm64]
builds:
  - id: unschedwatch
    main: ./cmd/unschedwatch
    ldflags: ["-s -w -X main.version={{.Env.VERSION}}"]
