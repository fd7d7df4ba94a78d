package pipeline

import (
	"context"
	"slices"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/declared"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/projects"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/upkeep"
	"github.com/assay-build/assay/internal/workspace"
)

// Check runs the checkers of the projects at the request's path. Findings, and
// whatever went wrong, are among the diagnostics.
func (s *Session) Check(ctx context.Context, request Request) (checked event.Checked, findings []event.Diagnostic) {
	checked = event.Checked{Tools: []string{}, Actions: []event.Action{}}
	told := s.withSteps(request, func(runner *steps.Runner) error {
		checked, findings = projects.Check(ctx, runner, projects.Request{Targets: request.Targets, Tool: request.Tool})
		return nil
	})
	for i, d := range findings {
		findings[i] = explain(d)
	}
	return checked, append(slices.Compact(findings), told...)
}

// Build runs the actions that the request's targets name, or all. In a workspace
// that declares none, or if a tool is named, it runs the projects' build tools.
func (s *Session) Build(ctx context.Context, request Request) (built event.Built, told []event.Diagnostic) {
	built = event.Built{Artifacts: []string{}, Actions: []event.Action{}}
	told = s.withSteps(request, func(runner *steps.Runner) (err error) {
		if e := runner.Engine; len(runner.Config.Actions) > 0 && request.Tool == "" {
			if e.Cluster, err = s.openCluster(ctx, runner.Config.Remote, request.Remote, e.Tell); err != nil {
				return err
			}
			defer e.Cluster.Close()
		}
		builder := &declared.Builder{Runner: runner, Fresh: request.NoCache, Twice: request.CheckDeterminism, Emit: func(event.Event) {}}
		built, err = projects.Build(ctx, builder, projects.Request{Targets: request.Targets, Tool: request.Tool})
		return err
	})
	return built, told
}

// withSteps carries out a command that runs no tests, and returns what it has to tell.
func (s *Session) withSteps(request Request, command func(*steps.Runner) error) []event.Diagnostic {
	t := newTally(func(event.Event) {})
	planner, err := s.begin(request, t.diagnose)
	if err == nil {
		runner := planner.Runner
		err = command(runner)
		if runner.Engine.Warn(s.toolchains.Save()); runner.Worked() {
			s.Workspace.Sweep()
		}
		t.diagnose(s.keepWithinCap(runner.Worked())...)
	}
	if err != nil {
		t.diagnose(s.Workspace.Diagnose(err)...)
	}
	return t.diagnostics()
}

// Upkeep does a job on the store, which is safe beside running processes.
func (s *Session) Upkeep(job upkeep.Job) (usage upkeep.Usage, err error) {
	limit, err := upkeep.Cap()
	if err != nil {
		return usage, err
	}
	if err = s.Workspace.StoreError; err == nil {
		usage, err = upkeep.Do(job, s.Workspace.Store.Dir(), s.Workspace.Cache, limit)
	}
	if err != nil {
		d := workspace.StoreWarning(err)
		d.Severity = event.Error
		return usage, d
	}
	return usage, nil
}

// Databases returns the provider that looks after kept databases. Close it.
func (s *Session) Databases(ctx context.Context) (*postgres.Provider, error) {
	settings, err := config.Load(s.Workspace.Root)
	if err != nil {
		return nil, err
	}
	box, err := s.Workspace.Sandbox()
	if err != nil {
		return nil, err
	}
	return servers.Open(ctx, s.Workspace, settings, box.Level(), 1, nil).Postgres, nil
}

// Place returns the surroundings that the request's tests would get, for a command that a user attends.
func (s *Session) Place(ctx context.Context, request Request, tell func(...event.Diagnostic)) (plan.Place, error) {
	planner, err := s.begin(request, tell)
	if err != nil {
		return plan.Place{}, err
	}
	defer func() { _ = s.toolchains.Save() }() // It would only spare the next run some time.
	return planner.Place(ctx, request, &declared.Builder{Runner: planner.Runner, Here: true, Emit: func(event.Event) {}})
}
