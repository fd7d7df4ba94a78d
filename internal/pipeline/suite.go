package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// exitSkip is how a preflight command skips its suite, as in Automake.
const exitSkip = 77

// suiteRun is a suite that has tests to execute.
type suiteRun struct {
	// before is what its unchanged command printed.
	before string
	// first and last are when its tests began and ended.
	first, last time.Time
}

func (p *plan) checkSuite() error {
	var names []string
	for _, rule := range p.config.Test.Rules {
		if rule.Suite != nil {
			names = append(names, rule.Suite.Name)
		}
	}
	if p.request.Suite == "" || slices.Contains(names, p.request.Suite) {
		return nil
	}
	help := "name one of " + strings.Join(names, ", ")
	if names == nil {
		help = "add a [suite.NAME] section"
	}
	return event.Errorf(event.UsageInvalid, "%s has no suite named %s", config.Name, p.request.Suite).WithHelp(help)
}

// inSuite reports whether any target could take a test to which some rules apply.
func (p *plan) inSuite(applies string) bool {
	return slices.ContainsFunc(p.targets, func(t target) bool { return p.admits(t, applies) })
}

// admits reports whether the suites among the rules that apply to a test let a target that selects it take it.
func (p *plan) admits(t target, applies string) bool {
	taken := p.request.Suite == ""
	for i, rule := range p.config.Test.Rules {
		if applies[i] == 0 || rule.Suite == nil {
			continue
		}
		if rule.Suite.Name == p.request.Suite {
			return true
		}
		taken = taken && (rule.Suite.Default || p.request.Failed || p.asksFor(t, i))
	}
	return taken
}

// asksFor reports whether the user typed a target that names one test or lies wholly in a suite.
func (p *plan) asksFor(t target, rule int) bool {
	return len(p.request.Targets) > 0 && (t.single() || p.config.Test.Rules[rule].Name == nil && t.inside(*p.matches[rule]))
}

// dropUnasked takes out a package's tests that no one target both selects and
// admits. It reports whether a task now has another key.
func (p *plan) dropUnasked(g *group) (changed bool) {
	if len(p.targets) == 1 {
		return false
	}
	asked := map[string]bool{}
	for _, found := range g.pkg.Tests {
		selects := func(t target) bool { return t.selectsGo(g.pkg, found) }
		applies := p.applying(selects, found.Name, false)
		asked[found.Name] = slices.ContainsFunc(p.targets, func(t target) bool { return selects(t) && p.admits(t, applies) })
	}
	g.tasks = slices.DeleteFunc(g.tasks, func(t *task) bool {
		all, counted := len(t.tests), t.count()
		t.tests = slices.DeleteFunc(t.tests, func(test test) bool { return !asked[test.Name] })
		if p.selectable -= counted - t.count(); len(t.tests) > 0 && len(t.tests) < all {
			t.action.Name, t.action.Settings, changed = "test "+g.ID+" "+strings.Join(t.names(), " "), t.settings(), true
		}
		return len(t.tests) == 0
	})
	return changed
}

// openSuites holds back the tests of each suite that cannot run.
func (r *run) openSuites() {
	members := map[*config.Suite][]*task{}
	for _, g := range r.groups {
		for _, t := range g.tasks {
			for _, suite := range t.rules.Suites {
				members[suite] = append(members[suite], t)
			}
		}
	}
	r.suites = map[*config.Suite]*suiteRun{}
	for _, suite := range inOrder(members) {
		tasks := members[suite]
		verdict := r.lacksVariables(suite, tasks[0].env)
		if verdict == nil {
			// A result that still holds needs no quota.
			if tasks = slices.DeleteFunc(tasks, func(t *task) bool { return t.held != nil || r.reusable(t) }); len(tasks) > 0 {
				verdict = r.openSuite(suite)
			}
		}
		for _, t := range tasks {
			t.held = cmp.Or(t.held, verdict)
		}
	}
}

func inOrder[V []*task | *suiteRun](suites map[*config.Suite]V) []*config.Suite {
	return slices.SortedFunc(maps.Keys(suites), func(a, b *config.Suite) int { return a.Line - b.Line })
}

func (r *run) lacksVariables(suite *config.Suite, env *environment) *event.Verdict {
	unset := slices.DeleteFunc(slices.Clone(suite.RequiresEnv), func(name string) bool { return env.values[name] != "" })
	if len(unset) == 0 {
		return nil
	}
	return r.skipSuite(suite, "it needs "+strings.Join(unset, ", ")+" to be set")
}

func (r *run) skipSuite(suite *config.Suite, why string) *event.Verdict {
	r.diagnose(about(suite, event.Warnf(event.SuiteSkipped, "suite %s was skipped: %s", suite.Name, why)))
	return &event.Verdict{Status: event.Skipped, SkipReason: fmt.Sprintf("suite %s: %s", suite.Name, why)}
}

func about(suite *config.Suite, d event.Diagnostic) event.Diagnostic {
	d.File, d.Line = config.Name, suite.Line
	return d
}

// openSuite returns nil if the suite's tests may start.
func (r *run) openSuite(suite *config.Suite) *event.Verdict {
	output, code := r.suiteCommand(suite, suite.Preflight, exitSkip)
	if code == exitSkip {
		return r.skipSuite(suite, cmp.Or(strings.TrimSpace(output), "its preflight command says so"))
	}
	if code == 0 {
		output, code = r.suiteCommand(suite, suite.Unchanged, 0)
	}
	if code != 0 {
		return &event.Verdict{Status: event.NotRun, Failure: &event.Failure{Code: event.SuiteBroken, Message: "a command of suite " + suite.Name + " failed"}}
	}
	r.suites[suite] = &suiteRun{before: output}
	return nil
}

// suiteCommand runs a command, if there is one, outside the sandbox: it asks
// about the world. It reports any exit code but 0 and the allowed one.
func (r *run) suiteCommand(suite *config.Suite, args []string, allowed int) (output string, code int) {
	if args == nil {
		return "", 0
	}
	name := strings.Join(args, " ")
	command := toolchain.Command{Args: args, Dir: r.Root, Env: []toolchain.Variable{{Name: "PATH", Value: os.Getenv("PATH")}}}
	outcome, err := r.host.runOutside(r.ctx, name, command)
	if err != nil {
		r.diagnose(about(suite, Diagnose(err)))
		return "", -1
	}
	if outcome.ExitCode != 0 && outcome.ExitCode != allowed {
		r.diagnose(about(suite, toolchain.Broken(event.SuiteBroken, name, outcome)))
	}
	return string(outcome.Output), outcome.ExitCode
}

func (r *run) timeSuites(t *task, began time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, suite := range t.rules.Suites {
		if s := r.suites[suite]; s != nil {
			if s.last = time.Now(); s.first.IsZero() || began.Before(s.first) {
				s.first = began
			}
		}
	}
}

// closeSuites looks for what their tests left behind.
func (r *run) closeSuites() {
	for _, suite := range inOrder(r.suites) {
		s := r.suites[suite]
		if spent := s.last.Sub(s.first); suite.Budget > 0 && spent > suite.Budget {
			r.diagnose(about(suite, event.Warnf(event.SuiteSlow, "suite %s took %s, and its budget is %s", suite.Name, spent.Round(time.Millisecond), suite.Budget)))
		}
		after, code := "", -1
		if r.ctx.Err() == nil {
			after, code = r.suiteCommand(suite, suite.Unchanged, 0)
		}
		if code != 0 && r.ctx.Err() != nil && suite.Unchanged != nil {
			d := event.Warnf(event.SuiteUnchecked, "suite %s was interrupted, so its unchanged check was skipped", suite.Name)
			r.diagnose(about(suite, d).WithHelp("run `" + strings.Join(suite.Unchanged, " ") + "` to see what its tests left behind"))
		} else if code == 0 && after != s.before {
			d := event.Errorf(event.SuiteLeaked, "suite %s changed what `%s` prints\n%s", suite.Name, strings.Join(suite.Unchanged, " "), udiff.Unified("before", "after", s.before, after))
			r.diagnose(about(suite, d).WithHelp("remove what the tests left behind, and have them clean up"))
		}
	}
}
