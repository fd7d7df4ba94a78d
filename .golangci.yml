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
        # The layers, lowest first. Each may import itself and those before it: see docs/architecture.md.
        base:
          files:
            - "${config-path}/internal/store/**"
            - "${config-path}/internal/stamp/**"
            - "${config-path}/internal/event/**"
            - "${config-path}/internal/lock/**"
            - "${config-path}/internal/machine/**"
          list-mode: lax
          deny: &module
            - pkg: github.com/assay-build/assay/
              desc: a package imports only those below it
          allow: [
            &store github.com/assay-build/assay/internal/store,
            &stamp github.com/assay-build/assay/internal/stamp,
            &event github.com/assay-build/assay/internal/event,
            &lock github.com/assay-build/assay/internal/lock,
            &machine github.com/assay-build/assay/internal/machine,
          ]
        cas:
          files: ["${config-path}/cas/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine,
            &cas github.com/assay-build/assay/cas,
          ]
        graph:
          files: ["${config-path}/graph/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas,
            &graph github.com/assay-build/assay/graph,
          ]
        actions:
          files: ["${config-path}/actions/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph,
            &actions github.com/assay-build/assay/actions,
          ]
        sandbox:
          files: ["${config-path}/sandbox/**"]
          list-mode: lax
          deny: *module
          allow: [
            &sandbox github.com/assay-build/assay/sandbox,
          ]
        executor:
          files: ["${config-path}/executor/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox,
            &executor github.com/assay-build/assay/executor,
          ]
        support:
          files:
            - "${config-path}/internal/config/**"
            - "${config-path}/internal/git/**"
            - "${config-path}/internal/service/**"
            - "${config-path}/internal/outputs/**"
            - "${config-path}/internal/secret/**"
            - "${config-path}/internal/upkeep/**"
            - "${config-path}/internal/coverage/**"
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor,
            &config github.com/assay-build/assay/internal/config,
            &git github.com/assay-build/assay/internal/git,
            &service github.com/assay-build/assay/internal/service,
            &outputs github.com/assay-build/assay/internal/outputs,
            &secret github.com/assay-build/assay/internal/secret,
            &upkeep github.com/assay-build/assay/internal/upkeep,
            &coverage github.com/assay-build/assay/internal/coverage,
          ]
        workspace:
          files: ["${config-path}/internal/environ/**", "${config-path}/internal/workspace/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage,
            &environ github.com/assay-build/assay/internal/environ,
            &workspace github.com/assay-build/assay/internal/workspace,
          ]
        trace:
          files: ["${config-path}/internal/trace/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace,
            &trace github.com/assay-build/assay/internal/trace,
          ]
        servers:
          files: ["${config-path}/internal/servers/**", "${config-path}/internal/fakes/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace,
            github.com/assay-build/assay/internal/fakes,
            &servers github.com/assay-build/assay/internal/servers,
          ]
        cluster:
          files: ["${config-path}/internal/cluster/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers,
            &cluster github.com/assay-build/assay/internal/cluster,
          ]
        engine:
          files: ["${config-path}/internal/engine/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers, *cluster,
            &engine github.com/assay-build/assay/internal/engine,
          ]
        toolchains:
          files: ["${config-path}/internal/toolchain/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers, *cluster, *engine,
            github.com/assay-build/assay/internal/toolchain,
          ]
        steps:
          files: ["${config-path}/internal/steps/**", "${config-path}/internal/selection/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers, *cluster, *engine,
            # Of the toolchains, only the seams and the registry: what lies above knows no language.
            &toolchain github.com/assay-build/assay/internal/toolchain$,
            &detect github.com/assay-build/assay/internal/toolchain/detect$,
            &steps github.com/assay-build/assay/internal/steps,
            &selection github.com/assay-build/assay/internal/selection,
          ]
        stages:
          files:
            - "${config-path}/internal/declared/**"
            - "${config-path}/internal/migrate/**"
            - "${config-path}/internal/discover/**"
            - "${config-path}/internal/history/**"
            - "${config-path}/internal/series/**"
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers, *cluster, *engine, *steps, *selection, *toolchain, *detect,
            &declared github.com/assay-build/assay/internal/declared,
            &migrate github.com/assay-build/assay/internal/migrate,
            &discover github.com/assay-build/assay/internal/discover,
            &history github.com/assay-build/assay/internal/history,
            &series github.com/assay-build/assay/internal/series,
          ]
        plan:
          files: ["${config-path}/internal/plan/**", "${config-path}/internal/projects/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers, *cluster, *engine, *steps, *selection, *toolchain, *detect, *declared,
            *migrate, *discover, *history, *series,
            &plan github.com/assay-build/assay/internal/plan,
            &projects github.com/assay-build/assay/internal/projects,
          ]
        pipeline:
          files: ["${config-path}/internal/suites/**", "${config-path}/internal/pipeline/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers, *cluster, *engine, *steps, *selection, *toolchain, *detect, *declared,
            *migrate, *discover, *history, *series, *plan, *projects,
            &suites github.com/assay-build/assay/internal/suites,
            &pipeline github.com/assay-build/assay/internal/pipeline,
          ]
        report:
          files: ["${config-path}/internal/report/**", "${config-path}/internal/watch/**"]
          list-mode: lax
          deny: *module
          allow: [
            *store, *stamp, *event, *lock, *machine, *cas, *graph, *actions, *sandbox, *executor, *config, *git, *service, *outputs,
            *secret, *upkeep, *coverage, *environ, *workspace, *trace, *servers, *cluster, *engine, *steps, *selection, *toolchain, *detect, *declared,
            *migrate, *discover, *history, *series, *plan, *projects, *suites, *pipeline,
            &report github.com/assay-build/assay/internal/report,
            &watch github.com/assay-build/assay/internal/watch,
          ]
        front-ends:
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
