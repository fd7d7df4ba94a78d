package pipeline

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// plan is a selection of tests with what the cache knows of each.
type plan struct {
	*Session
	request Request
	// options are the request's flags, without any module's GOFLAGS.
	options *golang.Options
	config  config.Config
	// matches holds the target of each rule. It is nil for one that names nothing.
	matches  []*golang.Target
	level    sandbox.Level
	look     *look
	database *database
	lasts    map[string]actions.Last
	groups   []*group
	// selectable counts the tests before Shard and Failed narrowed them.
	selectable int
	notices    []event.Diagnostic
	// began and made are when planning started and ended.
	began, made time.Time
	// cluster is nil unless a run has one.
	cluster *cluster
	// migration is nil unless a command migrates.
	migration *migration
}

// group is one package's share of a plan.
type group struct {
	*golang.Package
	tasks []*task
	// check is the action that compiles and vets it.
	check actions.Answer
	// broken says that it was found not to build.
	broken bool
}

// test is one selected top-level test.
type test struct {
	golang.Test
	id string
}

// plan builds and runs nothing. Close what it returns.
func (s *Session) plan(ctx context.Context, request Request) (*plan, error) {
	p := &plan{Session: s, request: request, began: time.Now()}
	var err error
	if p.options, err = golang.ParseFlags(request.Flags); err != nil {
		return nil, err
	}
	if err := p.readConfig(); err != nil {
		return nil, err
	}
	targets := []golang.Target{golang.Everything(s.Dir)}
	if len(request.Targets) > 0 {
		targets = make([]golang.Target, len(request.Targets))
	}
	for i, text := range request.Targets {
		if targets[i], err = golang.ParseTarget(s.Root, s.Dir, text); err != nil {
			return nil, err
		}
	}
	packages, err := s.toolchain.Plan(ctx, golang.Request{Dir: s.Dir, Targets: targets, Flags: request.Flags})
	if err != nil {
		return nil, err
	}
	p.noteStore(s.storeError)
	p.lasts, err = s.cache.Lasts(s.Root)
	p.noteStore(err)
	p.look = p.newLook()
	// The lookup need not wait for the sandbox to open: its level is seldom a surprise.
	p.formAt(ctx, s.likelyLevel(), packages, targets)
	box, err := s.sandbox()
	if err != nil {
		return nil, errors.Join(err, p.close())
	}
	if box.Level() != p.level {
		_ = p.close() // It has started no server.
		p.formAt(ctx, box.Level(), packages, targets)
	}
	if p.level != sandbox.Namespaces && s.isolation == Auto {
		p.notices = append(p.notices, event.Warnf(event.SandboxWeaker, "tests run at sandbox level %s, not isolated from this machine", p.level).WithHelp(box.Reason()))
	}
	p.made = time.Now()
	if request.audit > 0 {
		p.narrowToSample()
	}
	if request.Affected != "" {
		if err := p.narrowToAffected(ctx); err != nil {
			return nil, errors.Join(err, p.close())
		}
	}
	return p, nil
}

// formAt forms the selection's actions for a sandbox level, and looks them up.
func (p *plan) formAt(ctx context.Context, level sandbox.Level, packages []*golang.Package, targets []golang.Target) {
	p.level, p.groups, p.selectable = level, nil, 0
	p.database = p.newDatabase(ctx, p.config.Postgres, level, p.jobs(), p.migrator(packages))
	profiles := map[profileKey]*profile{}
	for _, pkg := range packages {
		g := &group{Package: pkg}
		g.tasks = p.tasks(g, p.selected(pkg, targets), profiles)
		p.groups = append(p.groups, g)
	}
	p.lookUp()
}

// close stops the servers that the plan has started.
func (p *plan) close() error { return p.database.Close() }

// jobs is how many tests run at once.
func (p *plan) jobs() int { return cmp.Or(p.request.Jobs, p.options.Jobs, runtime.GOMAXPROCS(0)) }

func (p *plan) readConfig() (err error) {
	if p.config, err = config.Load(p.Root); err != nil {
		return err
	}
	for _, rule := range p.config.Test.Rules {
		target := golang.Everything(p.Root)
		if rule.Match != "" {
			target, err = golang.ParseTarget(p.Root, p.Root, rule.Match)
		}
		if err != nil {
			// The folder may exist on another branch.
			d := event.Warnf(event.RuleUnused, "this rule matches nothing: %v", err)
			d.File, d.Line = config.Name, rule.Line
			p.notices, p.matches, err = append(p.notices, d), append(p.matches, nil), nil
			continue
		}
		p.matches = append(p.matches, &target)
	}
	return nil
}

func (p *plan) noteStore(err error) {
	if err != nil {
		p.notices = append(p.notices, storeWarning(err))
	}
}

func storeWarning(err error) event.Diagnostic {
	return event.Warnf(event.StoreUnavailable, "the cache cannot be used: %v", err).WithHelp("set ASSAY_CACHE_DIR to a folder that you can write to")
}

func (p *plan) selected(pkg *golang.Package, targets []golang.Target) []test {
	var tests []test
	for _, t := range pkg.Tests {
		if p.request.vetOnly || !pkg.Options.Selects(t.Name) || !strings.Contains(t.Name, p.request.Name) ||
			!slices.ContainsFunc(targets, func(target golang.Target) bool { return target.Selects(pkg, t) }) {
			continue
		}
		if !t.StartUp || pkg.HasMain {
			p.selectable++
		}
		id := pkg.ID + ":" + t.Name
		if last := p.lasts[id]; !p.request.Failed || last.Unfinished || last.Result.Failed || p.request.Series.selected(id) {
			tests = append(tests, test{t, id})
		}
	}
	return tests
}

// lookUp asks the cache about every task and check, then narrows by kind.
func (p *plan) lookUp() {
	var queries []actions.Query
	for _, g := range p.groups {
		queries = append(queries, actions.Query{
			Action: actions.Action{Name: "check " + g.ID, Settings: actions.NewSettings(g.CheckInputs())},
			State:  state{Package: g.Package, look: p.look},
		})
		for _, t := range g.tasks {
			queries = append(queries, actions.Query{Action: t.action, State: t.state})
		}
	}
	answers, err := p.cache.Lookup(queries)
	p.noteStore(err)
	for _, g := range p.groups {
		g.check, answers = answers[0], answers[1:]
		for _, t := range g.tasks {
			t.answer, answers = answers[0], answers[1:]
			if t.answer.Found {
				t.stored = decodeReports(t.answer.Result.Report, len(t.tests))
			}
		}
		g.tasks = slices.DeleteFunc(g.tasks, func(t *task) bool {
			kind := t.rules.Kind
			if kind == "" && t.stored != nil {
				kind = t.stored[0].kind
			}
			other := p.request.Kind != "" && kind != "" && kind != p.request.Kind
			if other && !t.unlisted() {
				p.selectable -= len(t.tests)
			}
			return other
		})
	}
}

func (p *plan) count() (tests int) {
	for _, g := range p.groups {
		for _, t := range g.tasks {
			if !t.unlisted() {
				tests += len(t.tests)
			}
		}
	}
	return tests
}

// errNoTests says why a plan selects nothing, or is nil if that is no error.
// A package that cannot be listed may hide the tests, and is the better reason.
func (p *plan) errNoTests() error {
	if p.selectable > 0 || p.request.mayBeEmpty() {
		return nil
	}
	for _, g := range p.groups {
		if len(g.Errors) > 0 {
			return g.Errors[0]
		}
	}
	place := "at or below " + p.Dir
	if len(p.request.Targets) > 0 {
		place = "in " + strings.Join(p.request.Targets, " ")
	}
	return event.Errorf(event.NoTests, "no test %s matches the selection", place).WithHelp("`assay list` shows the tests there are")
}

// Diagnose gives any error the form that faces report.
func Diagnose(err error) event.Diagnostic {
	if d, ok := errors.AsType[event.Diagnostic](err); ok {
		return d
	}
	if errors.Is(err, context.Canceled) {
		return event.Errorf(event.Interrupted, "interrupted: finished results are kept")
	}
	return event.Errorf(event.Internal, "%v", err)
}
