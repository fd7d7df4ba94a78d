// Package plan turns a request into a plan: the selected tests as keyed actions, each
// with what the cache knows of it. It builds and runs no test.
package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/discover"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/migrate"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/series"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// MergeBase is the Request.Affected for where HEAD left the default branch.
const MergeBase = "merge-base"

// Request says which tests to take and how to run them.
type Request struct {
	// Targets are as the user typed them. None means all below the workspace's Dir.
	Targets []string
	// Name, Kind, Failed and Shard narrow the selection.
	Name, Kind string
	// Suite and Tool name the only suite and test runner to take.
	Suite, Tool string
	Failed      bool
	Shard       selection.Shard
	// PassEmpty makes a selection without tests a pass.
	PassEmpty bool
	// Affected is a git revision, MergeBase or "".
	Affected string

	// Flags are those of `go test`, and Args go to the tests.
	Flags []toolchain.Flag
	Args  []string
	// Env holds NAME or NAME=VALUE.
	Env []string
	// Seed is nil for a random one.
	Seed           *int64
	Jobs, Retries  int
	NoCache, Write bool
	// CheckDeterminism builds each action twice.
	CheckDeterminism bool
	// KeepFailed keeps the database of a test that fails.
	KeepFailed bool
	// Verbose asks for the output of tests that pass too.
	Verbose bool
	// Live asks for event.Printed. With LiveIfAlone it comes only if a single test is selected.
	Live, LiveIfAlone bool
	// Cases asks a listing for the cases in each test.
	Cases bool
	// PlainBuild leaves all building to each language's own command.
	PlainBuild bool
	// Profiled asks for event.Timed.
	Profiled bool
	// Remote holds the --remote flags.
	Remote []config.Override

	// Series is nil for a run by itself.
	Series *series.Series
	// Early gives verdicts before the checks', and type-checks in place of compiling
	// where no test runs. A run with CheckOnly, which takes no test, must follow.
	Early, CheckOnly bool
	// Audit, if above 0, is the share of cached results to rerun, and nothing else.
	Audit float64
}

// narrowed reports whether the selection depends on stored traces.
func (r Request) narrowed() bool { return r.Affected != "" || r.Kind != "" || r.Audit > 0 }

// mayBeEmpty reports whether selecting nothing is a pass.
func (r Request) mayBeEmpty() bool { return r.Failed || r.CheckOnly || r.PassEmpty }

// ExpectsTests reports whether a run that ends with no verdict is an error.
func (r Request) ExpectsTests() bool {
	return !r.mayBeEmpty() && r.Affected == "" && r.Shard.Count == 0 && r.Audit == 0
}

// suggest adds to the error for a target that names nothing in a folder. It may be the value of --affected, typed after a space.
func (r Request) suggest(dir string, err error) error {
	for _, text := range r.Targets {
		if err.Error() != (toolchain.Target{Text: text}).Missing().Error() {
			continue
		} else if r.Affected == MergeBase {
			return event.Diagnose(err).WithHelp("if it is a revision, write --affected=" + text)
		}
		return event.Diagnose(err).Suggest(text, selection.NearPaths(dir, text))
	}
	return err
}

// Plan is a selection of tests. Nothing changes it once it is made. Close its Servers.
type Plan struct {
	Request Request
	// Options are the request's flags, without those that a project adds.
	Options *toolchain.Options
	Level   sandbox.Level
	Parts   []*Part
	Servers *servers.Pool
	History *history.History
	Notices []event.Diagnostic
	// Worker is what the cluster's workers are, if any task can go there.
	Worker cluster.Machine
	// Began and Made are when planning started, and when the source had been read.
	Began, Made time.Time

	planner  Planner
	selector selection.Selector
	view     *trace.View
	division selection.Division
	// otherToolchains holds the compiled groups as each toolchain of a matrix has them.
	otherToolchains map[string][]toolchain.Group
	// migration is nil unless a command migrates.
	migration *migrate.Command
	// selectable counts the tests before Shard and Failed narrowed them.
	selectable int
	// durations holds how long tests took in the cluster's results that no longer hold.
	durations map[string]time.Duration
}

// Part is one group's share of a plan.
type Part struct {
	Group toolchain.Group
	Info  *toolchain.Info
	// Errors keep it from being run.
	Errors []event.Diagnostic
	Tasks  []*Task
	// Candidates are the tasks before --affected or an audit narrowed them.
	Candidates []*Task
	// Check is the action that compiles and vets it. It is nil if there is no such thing.
	Check *engine.Entry
}

// Compiled reports whether the part is built before it runs, and has keys by function.
func (p *Part) Compiled() bool { return p.Check != nil }

// Planner makes the plans of one command of the user's.
type Planner struct {
	Runner     *steps.Runner
	Toolchains *discover.Toolchains
	Options    *toolchain.Options
}

// Plan builds no declared action. It asks the cluster, if there is one, about the misses.
func (pl Planner) Plan(ctx context.Context, request Request) (*Plan, error) {
	w, c := pl.Runner.Engine.Workspace, pl.Runner.Config
	request.PlainBuild = request.PlainBuild || c.Test.PlainBuild
	p := &Plan{Request: request, Options: pl.Options, Began: time.Now(), planner: pl}
	if err := p.readTargets(); err != nil {
		return nil, err
	}
	var reading errgroup.Group
	reading.Go(func() (err error) {
		p.History, err = history.Read(w.Cache, w.Root)
		return err
	})
	query := discover.Query{
		Request: toolchain.Request{Dir: w.Dir, Targets: p.selector.Targets, Flags: request.Flags, Fresh: request.NoCache},
		Options: pl.Options, Selector: &p.selector, Args: request.Args, Tool: request.Tool, OnlyCompiled: request.CheckOnly,
	}
	found, err := pl.Toolchains.Find(ctx, pl.Runner, query)
	if pl.Runner.Engine.Warn(reading.Wait()); err != nil {
		return nil, request.suggest(w.Dir, err)
	}
	p.selector.Groups, p.Notices, p.view = found.Groups, append(p.Notices, found.Notices...), pl.Runner.Engine.View()
	p.History.ReadStanding(w.Root, p.variant())
	if err := p.findUnderToolchains(ctx, query); err != nil {
		return nil, err
	}
	p.division = request.Shard.Divide(p.allGroups())
	if err = p.form(ctx); err == nil {
		p.Made = time.Now()
		p.fetch(ctx)
		p.findEarlier()
		err = p.narrow(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, p.Servers.Close())
	}
	return p, nil
}

// variant lists what, of a run's arguments and a project's own flags, can change a verdict.
func (p *Plan) variant() []string {
	options, runner := p.Options, p.planner.Runner
	if groups := p.selector.Groups; len(groups) > 0 {
		options = groups[0].Info().Options
	}
	words := append(slices.Clip(options.Variant), cas.Join(p.Request.Args...).String())
	for _, input := range environ.New(nil, runner.Config.Defaults(), runner.Overrides).Inputs {
		words = append(words, input.Name+input.Digest.String())
	}
	return words
}

func (p *Plan) readTargets() error {
	w, request, parse := p.planner.Runner.Engine.Workspace, p.Request, p.planner.Toolchains.ParseTarget
	s := &p.selector
	*s = selection.Selector{Root: w.Root, Typed: len(request.Targets) > 0, Failed: request.Failed, Name: request.Name, Suite: request.Suite, Rules: p.planner.Runner.Config.Test.Rules}
	for _, rule := range s.Rules {
		match, err := selection.Everything(w.Root), error(nil)
		if rule.Match != "" {
			match, err = parse(w.Root, rule.Match)
		}
		if s.Matches = append(s.Matches, &match); err != nil {
			// The folder may exist on another branch.
			d := event.Warnf(event.RuleUnused, "this rule matches nothing: %v", err).At(config.Name, rule.Line)
			p.Notices, s.Matches[len(s.Matches)-1] = append(p.Notices, d), nil
		}
	}
	for _, text := range request.Targets {
		text, label := p.cutVariant(text)
		target, err := parse(w.Dir, text)
		target.Variant = label
		if s.Targets = append(s.Targets, target); err != nil {
			return request.suggest(w.Dir, err)
		}
	}
	if !s.Typed {
		s.Targets = []toolchain.Target{selection.Everything(w.Dir)}
	}
	return s.CheckSuite()
}

// form opens the sandbox only if some test lacks a result from the best level.
func (p *Plan) form(ctx context.Context) error {
	w := p.planner.Runner.Engine.Workspace
	p.formAt(ctx, w.LikelyLevel())
	if err := p.Servers.CheckFakes(); err != nil {
		return err
	} else if p.Level == sandbox.Namespaces && w.Isolation == workspace.Auto && p.allCached() {
		return nil
	}
	box, err := w.Sandbox()
	if err != nil {
		return err
	}
	if box.Level() != p.Level {
		_ = p.Servers.Close() // It has started no server.
		p.formAt(ctx, box.Level())
	}
	if p.Level != sandbox.Namespaces && w.Isolation == workspace.Auto {
		p.Notices = append(p.Notices, event.Warnf(event.SandboxWeaker, "tests run at sandbox level %s, not isolated from this machine", p.Level).WithHelp(box.Reason()))
	}
	p.Notices = append(p.Notices, p.Servers.Notices(p.Level)...)
	return nil
}

// allCached reports whether the plan has tests, and is sure to run none.
func (p *Plan) allCached() bool {
	return p.Request.Audit == 0 && p.Count() > 0 && !slices.ContainsFunc(p.Parts, func(part *Part) bool {
		return part.Info.Options.Cover || slices.ContainsFunc(part.Tasks, func(t *Task) bool { return !t.Reusable })
	})
}

// allGroups adds to the groups that were found those of the other toolchains.
func (p *Plan) allGroups() []toolchain.Group {
	groups := slices.Clone(p.selector.Groups)
	for _, name := range slices.Sorted(maps.Keys(p.otherToolchains)) {
		groups = append(groups, p.otherToolchains[name]...)
	}
	return groups
}

// openServers readies them for a sandbox level. It starts none.
func (p *Plan) openServers(ctx context.Context, level sandbox.Level) {
	runner, groups := p.planner.Runner, p.selector.Groups
	w := runner.Engine.Workspace
	if runner.Config.Postgres.Migrate != nil && len(groups) > 0 && groups[0].Code() != nil {
		p.migration = migrate.New(runner, groups[0].Info().Tools, level) // Those know the modules that replace others.
	} else if runner.Config.Postgres.Migrate != nil {
		p.migration = migrate.New(runner, runner.Toolchain(ctx, w.Root, w.Dir), level)
	}
	p.Level, p.Servers = level, servers.Open(ctx, w, runner.Config, level, runner.Jobs, p.migration.Migrator())
}

// formAt forms the selection's actions for a sandbox level, and looks them up.
func (p *Plan) formAt(ctx context.Context, level sandbox.Level) {
	runner := p.planner.Runner
	p.openServers(ctx, level)
	p.Parts, p.selectable = nil, 0
	profiles := map[profileKey]*Profile{}
	for _, g := range p.selector.Groups {
		if part := p.newPart(g, "", profiles); part.Compiled() && p.division.Holds(part.Info.ID) || part.Tasks != nil || part.Errors != nil {
			p.Parts = append(p.Parts, part)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.otherToolchains)) {
		for _, g := range p.otherToolchains[name] {
			if part := p.newPart(g, name, profiles); part.Tasks != nil || part.Errors != nil {
				p.Parts = append(p.Parts, part)
			}
		}
	}
	p.joinPeers()
	runner.Engine.LookUp(p.entries(func(*Part, *Task) bool { return true })...)
	p.readAnswers()
	p.narrowUnits()
}

// entries lists those of the checks and tasks that pass a test. A check has no task.
func (p *Plan) entries(wanted func(*Part, *Task) bool) (entries []*engine.Entry) {
	for _, part := range p.Parts {
		if part.Compiled() && wanted(part, nil) {
			entries = append(entries, part.Check)
		}
		for _, t := range part.Tasks {
			if wanted(part, t) {
				entries = append(entries, &t.Entry)
			}
		}
	}
	return entries
}

// readAnswers follows a look-up, and then narrows the plan by kind.
func (p *Plan) readAnswers() {
	for _, part := range p.Parts {
		part.Tasks = slices.DeleteFunc(part.Tasks, func(t *Task) bool {
			p.readAnswer(t)
			kind := t.Rules.Kind
			if kind == "" && t.Stored != nil {
				kind = t.Stored[0].Kind
			}
			other := p.Request.Kind != "" && kind != "" && kind != p.Request.Kind
			if other && part.Info.Open {
				p.selectable--
			} else if other {
				p.selectable -= Count(t.Tests)
			}
			return other
		})
	}
	for _, t := range p.Tasks() {
		// Tests that share a process are reused together or not at all.
		if !t.Reusable {
			for _, peer := range t.Peers {
				peer.Reusable = false
			}
		}
	}
}

// Tasks returns a new list of those of every part.
func (p *Plan) Tasks() (tasks []*Task) {
	for _, part := range p.Parts {
		tasks = append(tasks, part.Tasks...)
	}
	return tasks
}

// Count is the number of its tests, as far as that is known.
func (p *Plan) Count() (n int) {
	for _, t := range p.Tasks() {
		n += Count(t.Tests)
	}
	return n
}

// ErrEmpty says why the plan selects nothing, or is nil if that is no error.
// A group that cannot be listed may hide the tests, and is the better reason.
func (p *Plan) ErrEmpty() error {
	if p.selectable > 0 || p.Request.mayBeEmpty() {
		return nil
	}
	for _, part := range p.Parts {
		if len(part.Errors) > 0 && !part.Compiled() {
			return nil // The run reports them all.
		} else if len(part.Errors) > 0 {
			return part.Errors[0]
		}
	}
	return p.NoTests()
}

// OnlyUntested reports whether the selection is of compiled groups that declare no test.
// They are still built and started: an error there says more than "no tests".
func (p *Plan) OnlyUntested() bool {
	return p.Request.ExpectsTests() && len(p.Parts) > 0 && !slices.ContainsFunc(p.Parts, func(part *Part) bool {
		return !part.Compiled() || slices.ContainsFunc(part.Info.Tests, func(t toolchain.Test) bool { return !t.StartUp })
	})
}

// NoTests is the error for a selection without tests.
func (p *Plan) NoTests() event.Diagnostic {
	place := "at or below " + p.planner.Runner.Engine.Workspace.Dir
	if len(p.Request.Targets) > 0 {
		place = "in " + strings.Join(p.Request.Targets, " ")
	}
	typed, names := p.Request.Name, []string(nil)
	for _, flag := range p.Request.Flags {
		if flag.Name == "run" {
			typed = flag.Value
		}
	}
	for _, target := range p.selector.Targets {
		typed = cmp.Or(target.Test, typed)
	}
	for _, g := range p.selector.Groups {
		tests := g.Info().Tests
		if g.Info().Open {
			tests = p.History.Listing(p.selector.Whole(g.Info()).ID)
		}
		for _, test := range tests {
			names = append(names, test.Name)
		}
	}
	d := event.Errorf(event.NoTests, "no test %s matches the selection", place).WithHelp("`assay list` shows the tests there are")
	if slices.Contains(names, typed) {
		return d // Something else left it out.
	}
	return d.Suggest(typed, names)
}
