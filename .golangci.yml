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
        base:
          files: ["${config-path}/internal/store/**", "${config-path}/internal/stamp/**", "${config-path}/internal/event/**", "${config-path}/internal/lock/**", "${config-path}/internal/machine/**"]
          list-mode: lax
          deny: &module
            - pkg: github.com/assay-build/assay/
              desc: a package imports only those below it
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
        cas:
          files: ["${config-path}/cas/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
        graph:
          files: ["${config-path}/graph/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
            - github.com/assay-build/assay/graph
        actions:
          files: ["${config-path}/actions/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
            - github.com/assay-build/assay/graph
            - github.com/assay-build/assay/actions
        sandbox:
          files: ["${config-path}/sandbox/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/sandbox
        executor:
          files: ["${config-path}/executor/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
            - github.com/assay-build/assay/graph
            - github.com/assay-build/assay/actions
            - github.com/assay-build/assay/sandbox
            - github.com/assay-build/assay/executor
        support:
          files: ["${config-path}/internal/config/**", "${config-path}/internal/git/**", "${config-path}/internal/service/**", "${config-path}/internal/outputs/**", "${config-path}/internal/secret/**", "${config-path}/internal/upkeep/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
            - github.com/assay-build/assay/graph
            - github.com/assay-build/assay/actions
            - github.com/assay-build/assay/sandbox
            - github.com/assay-build/assay/executor
            - github.com/assay-build/assay/internal/config
            - github.com/assay-build/assay/internal/git
            - github.com/assay-build/assay/internal/service
            - github.com/assay-build/assay/internal/outputs
        toolchains:
          files: ["${config-path}/internal/toolchain/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
            - github.com/assay-build/assay/graph
            - github.com/assay-build/assay/actions
            - github.com/assay-build/assay/sandbox
            - github.com/assay-build/assay/executor
            - github.com/assay-build/assay/internal/config
            - github.com/assay-build/assay/internal/git
            - github.com/assay-build/assay/internal/service
            - github.com/assay-build/assay/internal/outputs
            - github.com/assay-build/assay/internal/toolchain
        pipeline:
          files: ["${config-path}/internal/pipeline/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
            - github.com/assay-build/assay/graph
            - github.com/assay-build/assay/actions
            - github.com/assay-build/assay/sandbox
            - github.com/assay-build/assay/executor
            - github.com/assay-build/assay/internal/config
            - github.com/assay-build/assay/internal/git
            - github.com/assay-build/assay/internal/service
            - github.com/assay-build/assay/internal/outputs
            - github.com/assay-build/assay/internal/toolchain
            - github.com/assay-build/assay/internal/secret
            - github.com/assay-build/assay/internal/upkeep
            - github.com/assay-build/assay/internal/pipeline
        report:
          files: ["${config-path}/internal/report/**", "${config-path}/internal/watch/**"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/assay-build/assay/internal/store
            - github.com/assay-build/assay/internal/stamp
            - github.com/assay-build/assay/internal/event
            - github.com/assay-build/assay/internal/lock
            - github.com/assay-build/assay/internal/machine
            - github.com/assay-build/assay/cas
            - github.com/assay-build/assay/graph
            - github.com/assay-build/assay/actions
            - github.com/assay-build/assay/sandbox
            - github.com/assay-build/assay/executor
            - github.com/assay-build/assay/internal/config
            - github.com/assay-build/assay/internal/git
            - github.com/assay-build/assay/internal/service
            - github.com/assay-build/assay/internal/outputs
            - github.com/assay-build/assay/internal/toolchain
            - github.com/assay-build/assay/internal/secret
            - github.com/assay-build/assay/internal/upkeep
            - github.com/assay-build/assay/internal/pipeline
            - github.com/assay-build/assay/internal/report
            - github.com/assay-build/assay/internal/watch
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
