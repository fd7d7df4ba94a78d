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
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
	"golang.org/x/sync/errgroup"
)

// plan is a selection of tests with what the cache knows of each.
type plan struct {
	*Session
	request Request
	// options are the request's flags, without any module's GOFLAGS.
	options *golang.Options
	config  config.Config
	// matches holds the target of each rule. It is nil for one that names nothing.
	matches  []*target
	targets  []target
	host     *host
	level    sandbox.Level
	look     *look
	database *database
	lasts    map[string]actions.Last
	// standing holds the failures under the request's arguments, which are kept in standingIn.
	standing, flakes map[string]actions.Last
	standingIn       string
	groups           []*group
	// units are all that the runners found.
	units []foundUnit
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

// newPlan has read the configuration, and selects nothing.
func (s *Session) newPlan(request Request) (p *plan, err error) {
	p = &plan{Session: s, request: request, began: time.Now()}
	p.host = p.newHost()
	if p.options, err = golang.ParseFlags(request.Flags); err != nil {
		return nil, err
	}
	p.noteStore(s.storeError)
	return p, p.readConfig()
}

// plan builds and runs no test. Close what it returns.
func (s *Session) plan(ctx context.Context, request Request) (*plan, error) {
	p, err := s.newPlan(request)
	if err != nil {
		return nil, err
	}
	if err := p.readTargets(); err != nil {
		return nil, err
	}
	var reading errgroup.Group
	reading.Go(func() (err error) {
		p.standingIn = p.standingScope()
		if p.lasts, err = s.cache.Lasts(s.Root); err == nil {
			p.standing, _ = s.cache.Lasts(p.standingIn) // The first has shown that the store can be read.
			p.flakes, err = s.cache.Lasts(flakeScope)
		}
		return err
	})
	found, err := p.find(ctx)
	if p.noteStore(reading.Wait()); err != nil {
		return nil, err
	}
	p.look = p.newLook()
	if err := p.form(ctx, found); err != nil {
		return nil, errors.Join(err, p.close())
	}
	p.notices, p.host.told = append(p.notices, p.host.told...), nil
	p.made = time.Now()
	for _, g := range p.groups {
		g.candidates = slices.Clone(g.tasks)
	}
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

func (p *plan) readTargets() (err error) {
	p.targets = []target{everything(p.Dir)}
	if len(p.request.Targets) > 0 {
		p.targets = make([]target, len(p.request.Targets))
	}
	for i, text := range p.request.Targets {
		if p.targets[i], err = p.parseTarget(p.Dir, text); err != nil {
			return err
		}
	}
	return p.checkSuite()
}

// form opens the sandbox only if some test lacks a result from the best level.
func (p *plan) form(ctx context.Context, found found) error {
	p.formAt(ctx, p.likelyLevel(), found)
	if p.level == sandbox.Namespaces && p.isolation == Auto && p.allCached() {
		return nil
	}
	box, err := p.sandbox()
	if err != nil {
		return err
	}
	if box.Level() != p.level {
		_ = p.close() // It has started no server.
		p.formAt(ctx, box.Level(), found)
	}
	if p.level != sandbox.Namespaces && p.isolation == Auto {
		p.notices = append(p.notices, event.Warnf(event.SandboxWeaker, "tests run at sandbox level %s, not isolated from this machine", p.level).WithHelp(box.Reason()))
	}
	return nil
}

// allCached reports whether the plan has tests, and is sure to run none.
func (p *plan) allCached() bool {
	return p.request.audit == 0 && p.count() > 0 && !slices.ContainsFunc(p.groups, func(g *group) bool {
		return g.Options.Cover || slices.ContainsFunc(g.tasks, func(t *task) bool { return !p.reusable(t) })
	})
}

// formAt forms the selection's actions for a sandbox level, and looks them up.
func (p *plan) formAt(ctx context.Context, level sandbox.Level, found found) {
	p.level, p.groups, p.selectable, p.units = level, nil, 0, found.units
	p.database = p.newDatabase(ctx, p.config.Postgres, level, p.jobs(), p.migrator(ctx, found.packages))
	profiles := map[profileKey]*profile{}
	for _, pkg := range found.packages {
		g := goGroup(pkg)
		g.tasks = p.goTasks(g, profiles)
		p.groups = append(p.groups, g)
	}
	for _, u := range found.units {
		if g := p.unitGroup(u, p.host.base()); g != nil {
			p.groups = append(p.groups, g)
		}
	}
	if p.lookUp(); p.narrow() {
		p.lookUp()
	}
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
		match := everything(p.Root)
		if rule.Match != "" {
			match, err = p.parseTarget(p.Root, rule.Match)
		}
		if err != nil {
			// The folder may exist on another branch.
			d := event.Warnf(event.RuleUnused, "this rule matches nothing: %v", err)
			d.File, d.Line = config.Name, rule.Line
			p.notices, p.matches, err = append(p.notices, d), append(p.matches, nil), nil
			continue
		}
		p.matches = append(p.matches, &match)
	}
	return nil
}

func (p *plan) noteStore(err error) {
	if err != nil {
		p.notices = append(p.notices, storeWarning(err))
	}
}

func storeWarning(err error) event.Diagnostic {
	if errors.Is(err, store.ErrDamaged) {
		return event.Warnf(event.StoreUnavailable, "%v", err)
	}
	if d, ok := machine.ExplainStore(err); ok {
		return d
	}
	return event.Warnf(event.StoreUnavailable, "the cache cannot be used: %v", err).WithHelp("set ASSAY_CACHE_DIR to a folder of its own that you can write to")
}

// wanted reports whether --failed, if it was given, takes a test.
func (p *plan) wanted(t test) bool {
	last := p.lasts[t.id]
	return !p.request.Failed || !t.unselected && (last.Unfinished || last.Result.Failed || p.standing[t.id].Result.Failed || p.request.Series.selected(t.id))
}

// lookUp asks the cache about every task and check, then narrows by kind.
func (p *plan) lookUp() {
	queries := make([]actions.Query, 0, len(p.groups)+p.count())
	for _, g := range p.groups {
		if g.pkg != nil {
			queries = append(queries, actions.Query{Action: checkAction("check", g.pkg), State: state{g.code, p.look, &environment{}}})
		}
		for _, t := range g.tasks {
			queries = append(queries, actions.Query{Action: t.action, State: t.state})
		}
	}
	answers, err := p.cache.Lookup(queries)
	p.noteStore(err)
	for _, g := range p.groups {
		if g.pkg != nil {
			g.check, answers = answers[0], answers[1:]
		}
		for _, t := range g.tasks {
			t.answer, answers = answers[0], answers[1:]
			if t.stored = nil; t.answer.Found {
				t.stored = t.decode(t.answer.Result.Report)
			}
			if t.stored != nil && g.open() {
				p.adopt(t)
			}
		}
		g.tasks = slices.DeleteFunc(g.tasks, func(t *task) bool {
			kind := t.rules.Kind
			if kind == "" && t.stored != nil {
				kind = t.stored[0].kind
			}
			other := p.request.Kind != "" && kind != "" && kind != p.request.Kind
			if other && g.unit != nil {
				p.selectable--
			} else if other {
				p.selectable -= t.count()
			}
			return other
		})
	}
}

func (p *plan) count() (tests int) {
	for _, g := range p.groups {
		for _, t := range g.tasks {
			tests += t.count()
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
		if len(g.Errors) > 0 && g.unit != nil {
			return nil // The run reports them all.
		} else if len(g.Errors) > 0 {
			return g.Errors[0]
		}
	}
	return p.noTests()
}

// onlyUntested reports whether the selection is of Go packages that declare no
// test. They are still built and started: an error there says more than "no tests".
func (p *plan) onlyUntested() bool {
	return p.request.expectsTests() && len(p.groups) > 0 && !slices.ContainsFunc(p.groups, func(g *group) bool {
		return g.pkg == nil || slices.ContainsFunc(g.pkg.Tests, func(t golang.Test) bool { return !t.StartUp })
	})
}

func (p *plan) noTests() event.Diagnostic {
	place := "at or below " + p.Dir
	if len(p.request.Targets) > 0 {
		place = "in " + strings.Join(p.request.Targets, " ")
	}
	return event.Errorf(event.NoTests, "no test %s matches the selection", place).WithHelp("`assay list` shows the tests there are")
}

// Diagnose gives any error the form that faces report.
func Diagnose(err error) event.Diagnostic {
	if d, ok := errors.AsType[event.Diagnostic](err); ok {
		return explain(d)
	}
	if errors.Is(err, context.Canceled) {
		return event.Errorf(event.Interrupted, "interrupted: finished results are kept")
	}
	return explain(event.Errorf(event.Internal, "%v", err))
}
