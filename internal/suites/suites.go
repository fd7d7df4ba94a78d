// Package suites runs what surrounds the tests of a [suite.NAME] section: its required
// variables, its preflight command, its check for leftovers and its time budget.
package suites

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
)

// exitSkip is how a preflight command skips its suite, as in Automake.
const exitSkip = 77

// Run is the suites of one run of tests.
type Run struct {
	// Held holds the verdict of each task that must not start.
	Held map[*plan.Task]*event.Verdict

	runner *steps.Runner
	mu     sync.Mutex
	open   map[*config.Suite]*opened
}

// opened is a suite that has tests to execute.
type opened struct {
	// before is what its unchanged command printed.
	before string
	// first and last are when its tests began and ended.
	first, last time.Time
}

// Open asks each suite of some tasks whether its tests can run.
func Open(ctx context.Context, runner *steps.Runner, tasks []*plan.Task) *Run {
	r := &Run{Held: map[*plan.Task]*event.Verdict{}, runner: runner, open: map[*config.Suite]*opened{}}
	members := map[*config.Suite][]*plan.Task{}
	for _, t := range tasks {
		for _, suite := range t.Rules.Suites {
			members[suite] = append(members[suite], t)
		}
		if t.Held != nil {
			r.Held[t] = t.Held
		}
	}
	for _, suite := range inOrder(members) {
		tasks := members[suite]
		verdict := r.lacksVariables(suite, tasks[0].Env)
		if verdict == nil {
			// A result that still holds needs no quota.
			if tasks = slices.DeleteFunc(tasks, func(t *plan.Task) bool { return r.Held[t] != nil || t.Reusable }); len(tasks) > 0 {
				verdict = r.openSuite(ctx, suite)
			}
		}
		for _, t := range tasks {
			r.Held[t] = cmp.Or(r.Held[t], verdict)
		}
	}
	return r
}

func inOrder[V []*plan.Task | *opened](suites map[*config.Suite]V) []*config.Suite {
	return slices.SortedFunc(maps.Keys(suites), func(a, b *config.Suite) int { return a.Line - b.Line })
}

func (r *Run) lacksVariables(suite *config.Suite, env *environ.Environment) *event.Verdict {
	unset := slices.DeleteFunc(slices.Clone(suite.RequiresEnv), func(name string) bool { return env.Values[name] != "" })
	if len(unset) == 0 {
		return nil
	}
	return r.skipSuite(suite, "it needs "+strings.Join(unset, ", ")+" to be set")
}

func (r *Run) skipSuite(suite *config.Suite, why string) *event.Verdict {
	r.tell(suite, event.Warnf(event.SuiteSkipped, "suite %s was skipped: %s", suite.Name, why))
	return &event.Verdict{Status: event.Skipped, SkipReason: fmt.Sprintf("suite %s: %s", suite.Name, why)}
}

func (r *Run) tell(suite *config.Suite, d event.Diagnostic) {
	r.runner.Engine.Tell(d.At(config.Name, suite.Line))
}

// openSuite returns nil if the suite's tests may start.
func (r *Run) openSuite(ctx context.Context, suite *config.Suite) *event.Verdict {
	output, code := r.command(ctx, suite, suite.Preflight, exitSkip)
	if code == exitSkip {
		return r.skipSuite(suite, cmp.Or(strings.TrimSpace(output), "its preflight command says so"))
	}
	if code == 0 {
		output, code = r.command(ctx, suite, suite.Unchanged, 0)
	}
	if code != 0 {
		return &event.Verdict{Status: event.NotRun, Failure: &event.Failure{Code: event.SuiteBroken, Message: "a command of suite " + suite.Name + " failed"}}
	}
	r.open[suite] = &opened{before: output}
	return nil
}

// command runs a command, if there is one, outside the sandbox: it asks
// about the world. It reports any exit code but 0 and the allowed one.
func (r *Run) command(ctx context.Context, suite *config.Suite, args []string, allowed int) (output string, code int) {
	if args == nil {
		return "", 0
	}
	name := strings.Join(args, " ")
	command := toolchain.Command{Args: args, Dir: r.runner.Engine.Workspace.Root, Env: []toolchain.Variable{{Name: "PATH", Value: os.Getenv("PATH")}}}
	outcome, err := r.runner.Outside(ctx, name, command)
	if err != nil {
		r.tell(suite, event.Diagnose(err))
		return "", -1
	}
	if outcome.ExitCode != 0 && outcome.ExitCode != allowed {
		r.tell(suite, toolchain.Broken(event.SuiteBroken, name, outcome))
	}
	return string(outcome.Output), outcome.ExitCode
}

// Ran notes that a task has just ended.
func (r *Run) Ran(t *plan.Task, began time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, suite := range t.Rules.Suites {
		if s := r.open[suite]; s != nil {
			if s.last = time.Now(); s.first.IsZero() || began.Before(s.first) {
				s.first = began
			}
		}
	}
}

// Close looks for what their tests left behind.
func (r *Run) Close(ctx context.Context) {
	for _, suite := range inOrder(r.open) {
		s := r.open[suite]
		if spent := s.last.Sub(s.first); suite.Budget > 0 && spent > suite.Budget {
			r.tell(suite, event.Warnf(event.SuiteSlow, "suite %s took %s, and its budget is %s", suite.Name, spent.Round(time.Millisecond), suite.Budget))
		}
		after, code := "", -1
		if ctx.Err() == nil {
			after, code = r.command(ctx, suite, suite.Unchanged, 0)
		}
		if code != 0 && ctx.Err() != nil && suite.Unchanged != nil {
			d := event.Warnf(event.SuiteUnchecked, "suite %s was interrupted, so its unchanged check was skipped", suite.Name)
			r.tell(suite, d.WithHelp("run `"+strings.Join(suite.Unchanged, " ")+"` to see what its tests left behind"))
		} else if code == 0 && after != s.before {
			d := event.Errorf(event.SuiteLeaked, "suite %s changed what `%s` prints\n%s", suite.Name, strings.Join(suite.Unchanged, " "), udiff.Unified("before", "after", s.before, after))
			r.tell(suite, d.WithHelp("remove what the tests left behind, and have them clean up"))
		}
	}
}
