version: "2"
linters:
  default: standard
  disable:
    - govet # scripts/test runs go vet itself.
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # A package imports only those below it: see docs/architecture.md.
        core:
          files: ["**/cas/**", "**/graph/**", "**/actions/**", "**/sandbox/**", "**/executor/**", "**/internal/store/**", "**/internal/outputs/**", "**/internal/service/**"]
          deny:
            - pkg: github.com/assay-build/assay/internal/toolchain
            - pkg: github.com/assay-build/assay/internal/config
            - pkg: github.com/assay-build/assay/internal/pipeline
            - pkg: github.com/assay-build/assay/internal/report
        toolchains:
          files: ["**/internal/toolchain/**", "**/internal/config/**"]
          deny:
            - pkg: github.com/assay-build/assay/internal/pipeline
            - pkg: github.com/assay-build/assay/internal/report
        pipeline:
          files: ["**/internal/pipeline/**"]
          deny:
            - pkg: github.com/assay-build/assay/internal/report
        faces:
          files: ["!**/cmd/assay/**", "!**/internal/tui/**", "!**/internal/lsp/**", "!**/internal/mcp/**"]
          deny:
            - pkg: github.com/assay-build/assay/internal/tui
            - pkg: github.com/assay-build/assay/internal/lsp
            - pkg: github.com/assay-build/assay/internal/mcp
            - pkg: github.com/assay-build/assay/internal/starter
        bbolt:
          files: ["!**/internal/store/**"]
          deny:
            - pkg: go.etcd.io/bbolt
              desc: internal/store is the one owner of bbolt
  exclusions:
    rules:
      # These functions share one type, so they cannot drop a result.
      - { path: 'sandbox/.*_test\.go', linters: [unparam], text: 'always nil' }
formatters:
  enable:
    - gofmt
    - goimports
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
