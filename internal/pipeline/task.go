package pipeline

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// defaultTimeout is that of `go test`.
const defaultTimeout = 10 * time.Minute

// umask reaches the tests. Reading it means setting it, so that is done before
// anything else runs.
var umask = func() int {
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	return mask
}()

// task is one action: a test, or the tests that share a process.
type task struct {
	*profile
	group  *group
	tests  []test
	action actions.Action
	state  state
	answer actions.Answer
	// stored holds the reports of the result whose trace holds, if any.
	stored []report
	// ran holds those of this run's execution.
	ran []report
	// parallel says that it runs its package's parallel tests together, and raced that they raced.
	parallel, raced bool
	// affected says how the changes since a revision reach it.
	affected string
	// audited says that it runs although its result could be reused.
	audited bool
	// away is the task under a worker's key, or nil if no worker can take it.
	// receipt is the worker's outcome, until it has been judged.
	away    *task
	receipt *receipt
	// A unit's task has a command, formed for a name and under the rules that apply.
	command       toolchain.Command
	name, applies string
	// held, if not nil, is the verdict of tests that must not start.
	held *event.Verdict
}

// profile is what the tests of a module under the same rules have in common.
type profile struct {
	rules   config.Settings
	env     *environment
	level   sandbox.Level
	timeout time.Duration
	// database says that its tests get an endpoint for PostgreSQL.
	database bool
	inputs   []actions.Input
}

type profileKey struct {
	module *golang.Options
	// rules has a byte for each rule, which is 1 if it applies.
	rules string
}

// goTasks forms the actions of a package's selected tests.
func (p *plan) goTasks(g *group, profiles map[profileKey]*profile) []*task {
	var tasks []*task
	shared := map[*profile]*task{}
	for _, found := range g.pkg.Tests {
		selects := func(t target) bool { return t.selectsGo(g.pkg, found) }
		if p.request.vetOnly || !g.Options.Selects(found.Name) || !strings.Contains(found.Name, p.request.Name) || !slices.ContainsFunc(p.targets, selects) {
			continue
		}
		t := test{id: g.ID + ":" + found.Name, Name: found.Name, File: found.File, Line: found.Line, implicit: found.StartUp && !g.pkg.HasMain}
		key := profileKey{g.Options, p.applying(selects, t.Name, false)}
		if !p.inSuite(key.rules) {
			continue
		}
		if !t.implicit {
			p.selectable++
		}
		if !p.wanted(t) {
			continue
		}
		if profiles[key] == nil {
			profiles[key] = p.newProfile(g, g.Variables(), key.rules)
		}
		pr := profiles[key]
		if together := shared[pr]; together != nil {
			together.tests = append(together.tests, t)
			continue
		}
		// Tests that can race with each other stay in one shard.
		if whole := pr.rules.SharedProcess || g.Options.Race(); whole && !p.request.Shard.holds(g.ID) || !whole && !p.request.Shard.holds(t.id) {
			continue
		}
		tasks = append(tasks, &task{profile: pr, group: g, tests: []test{t}, state: state{g.code, p.look, pr.env}})
		if pr.rules.SharedProcess {
			shared[pr] = tasks[len(tasks)-1]
		}
	}
	settings := map[*profile]*actions.Settings{}
	for _, t := range tasks {
		t.action = actions.Action{Name: "test " + g.ID + " " + strings.Join(t.names(), " "), Settings: settings[t.profile]}
		if narrowed := t.narrowed(); t.action.Settings == nil || narrowed {
			t.action.Settings = t.settings()
			if !narrowed {
				settings[t.profile] = t.action.Settings
			}
		}
	}
	return tasks
}

func (t *task) settings() *actions.Settings {
	inputs := slices.Concat(t.inputs, t.group.pkg.Inputs(), t.group.pkg.RunInputs(t.names()))
	if (t.rules.SharedProcess || t.parallel) && t.group.Options.Shuffles(nil) {
		// A pass in some order says nothing of the usual one.
		inputs = append(inputs, actions.Input{Name: "the flag -shuffle", Digest: cas.Join("on")})
	}
	return actions.NewSettings(inputs)
}

// reports returns the task's newest results on its present inputs, or nil.
func (t *task) reports() []report {
	if t.ran != nil {
		return t.ran
	}
	return t.stored
}

// applying has a byte for each rule. A rule that names tests does not apply to a whole file.
func (p *plan) applying(selects func(target) bool, test string, whole bool) string {
	applies := make([]byte, len(p.matches))
	for i, match := range p.matches {
		if name := p.config.Test.Rules[i].Name; match != nil && selects(*match) && (name == nil || !whole && name.MatchString(test)) {
			applies[i] = 1
		}
	}
	return string(applies)
}

func (p *plan) newProfile(g *group, variables []toolchain.Variable, applies string) *profile {
	rules := p.config.Settings(func(i int) bool { return applies[i] == 1 })
	pr := &profile{rules: rules, env: newEnvironment(variables, rules, p.request.Env), level: p.level, timeout: defaultTimeout}
	if !rules.Sandbox {
		pr.level = sandbox.None
	}
	switch {
	case p.options.Timeout != nil:
		pr.timeout = max(*p.options.Timeout, 0)
	case rules.Timeout > 0:
		pr.timeout = rules.Timeout
	case g.Options.Timeout != nil:
		pr.timeout = max(*g.Options.Timeout, 0)
	}
	return p.keyed(pr, os.Geteuid() == 0)
}

// keyed gives a profile its part of the key.
func (p *plan) keyed(pr *profile, asRoot bool) *profile {
	rules := pr.rules
	// Which servers there are is in the key. What they hold joins a test that connects.
	var endpoints []string
	if pr.database = p.offersDatabase(rules); pr.database {
		endpoints = append(endpoints, fmt.Sprintf("postgres %q %v", p.config.Postgres.Database, p.config.Postgres.Ports))
	}
	for _, name := range slices.Sorted(maps.Keys(p.config.Services)) {
		endpoints = append(endpoints, name, strconv.Itoa(p.config.Services[name].Port))
	}
	pr.inputs = slices.Clone(pr.env.inputs)
	for name, value := range map[string]string{
		"the sandbox level":         string(pr.level),
		"the set of servers":        cas.Join(endpoints...).String(),
		"the umask":                 strconv.Itoa(umask),
		"the timeout":               pr.timeout.String(),
		"running as root":           strconv.FormatBool(asRoot),
		"the tests' arguments":      cas.Join(p.request.Args...).String(),
		"the rule for caching":      strconv.FormatBool(rules.Cache),
		"the rule for keys":         strconv.FormatBool(rules.PackageKeys),
		"the rule for the network":  strconv.FormatBool(rules.Network),
		"the rule for the sandbox":  strconv.FormatBool(rules.Sandbox),
		"the rule for max_age":      rules.MaxAge.String(),
		"the rule for not starting": strconv.FormatBool(rules.MayNotStart),
	} {
		pr.inputs = append(pr.inputs, actions.Input{Name: name, Digest: cas.Join(value)})
	}
	return pr
}

func (t *task) names() []string {
	names := make([]string, len(t.tests))
	for i, test := range t.tests {
		names[i] = test.Name
	}
	return names
}

// count leaves out the tests that a report shows only if they fail, or never.
func (t *task) count() (n int) {
	for _, test := range t.tests {
		if test.listed() {
			n++
		}
	}
	return n
}

// decode returns nil unless data holds a report for each of the task's tests.
func (t *task) decode(data []byte) []report {
	if t.group.open() {
		return decodeReports(data, anyNumber)
	}
	return decodeReports(data, len(t.tests))
}

// narrowed reports whether the task runs only some of a test's subtests.
func (t *task) narrowed() bool {
	return t.group.pkg != nil && slices.ContainsFunc(t.tests, func(test test) bool { return t.group.Options.Narrows(test.Name) })
}

// describe returns a test with no verdict.
func (t *task) describe(i int) event.Test {
	test := t.tests[i]
	return event.Test{
		ID: test.id, Verdict: event.Verdict{Name: test.Name}, Tool: t.group.Tool, Package: t.group.Path, File: test.File, Line: test.Line,
		Kind: t.rules.Kind, Where: "local", MarksErrors: t.group.pkg != nil && t.group.pkg.MarksErrors(),
	}
}

// bypass says why a task's stored results are passed over, or is "".
func (p *plan) bypass(t *task) string {
	switch o := t.group.Options; {
	case t.audited:
		return "it was audited"
	case p.request.Write:
		return "--write runs every test"
	case p.request.NoCache || o.Count > 0:
		return "the cache was turned off"
	case p.request.Seed != nil || o.Seed != nil:
		return "a seed was given"
	case o.Shuffles(p.request.Args):
		return "-shuffle asks for a new order"
	case !t.rules.Cache:
		return "a rule in " + config.Name + " turns its caching off"
	}
	return p.knownFlake(t)
}

// reusable reports whether a task is answered from the cache.
func (p *plan) reusable(t *task) bool {
	if t.stored == nil || t.held != nil {
		return false
	}
	return !t.answer.Result.Failed && p.bypass(t) == "" || p.request.Series.owns(t)
}
