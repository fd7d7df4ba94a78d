package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
)

// ParallelTests is the name, among a group's known flakes, of its parallel tests together.
const ParallelTests = "(parallel tests)"

// Task is one action: a test, or the tests that share a process.
type Task struct {
	*Profile
	Part *Part
	// Tests, for an open unit, start with one that stands for the whole file. The rest
	// are those of its stored result or its last run.
	Tests []selection.Test
	// NamePart is what an open unit's tests must have in their names to be run. It may be "".
	NamePart string
	// Only, if not nil, narrows an open unit too. Earlier, if not nil, answers some of its tests.
	Only    *toolchain.Only
	Earlier *Earlier
	// Peers, if not nil, are all the units that share its process.
	Peers []*Task
	// Piece is nil unless it runs a share of a test whose subtests run apart. Whole is that test.
	Piece *toolchain.Piece
	Whole selection.Test
	Entry engine.Entry
	// Stored holds the reports of the result whose trace holds, if any.
	Stored []history.Report
	// Reusable says that those answer it. Bypass says why any would be passed over, or is "".
	Reusable bool
	Bypass   string
	// Affected says how the changes since a revision reach it.
	Affected string
	// Audited says that it runs although its result could be reused.
	Audited bool
	// Together says that it runs the parallel tests of other tasks in one process.
	Together bool
	// OnWorker is the task under a worker's key, or nil if no worker can take it.
	OnWorker *Task
	// Held, if not nil, is the verdict of tests that must not start.
	Held *event.Verdict

	applying selection.Applying
	// unnarrowed is a Narrowed task as it was for the whole unit.
	unnarrowed *Task
}

// Count leaves out the tests that a report shows only if they fail, or never.
func Count(tests []selection.Test) (n int) {
	for _, test := range tests {
		if test.Listed() {
			n++
		}
	}
	return n
}

// newPart forms the actions of a group's selected tests. chosen names the toolchain that a matrix found it under, or is "".
func (p *Plan) newPart(g toolchain.Group, chosen string, profiles map[profileKey]*Profile) *Part {
	info := g.Info()
	part := &Part{Group: g, Info: info, Errors: info.Errors}
	if code := g.Code(); code != nil {
		part.Check = p.CheckEntry("check", part, code)
	}
	if p.Request.CheckOnly {
		return part
	}
	shared, variants := map[*Profile]*Task{}, map[selection.Applying][]config.Variant{}
	for _, choice := range p.selector.Choose(info) {
		if variants[choice.Rules] == nil {
			variants[choice.Rules] = p.planner.Runner.Config.Settings(choice.Rules.Has).Variants()
		}
		for _, v := range variants[choice.Rules] {
			if part.Compiled() && toolchainOf(v) != chosen || !p.wantsVariant(info, choice.Test, v) {
				continue
			}
			for _, t := range p.newTasks(part, choice, v, profiles) {
				if first := shared[t.Profile]; first != nil {
					first.Tests = append(first.Tests, t.Tests...)
				} else if part.Tasks = append(part.Tasks, t); part.Compiled() && t.Rules.SharedProcess {
					shared[t.Profile] = t
				}
			}
		}
	}
	settings := map[*Profile]*actions.Settings{}
	for _, t := range part.Tasks {
		if err := p.key(t, settings); err != nil && part.Errors == nil {
			part.Errors = []event.Diagnostic{event.Diagnose(err)}
		}
	}
	return part
}

// newTasks returns those of one chosen test under one combination, as far as --failed and --shard take them.
func (p *Plan) newTasks(part *Part, choice selection.Choice, v config.Variant, profiles map[profileKey]*Profile) []*Task {
	info, test := part.Info, choice.Test
	test.ID += v.Label
	t := &Task{Part: part, Tests: []selection.Test{test}, applying: choice.Rules}
	if !test.Implicit {
		p.selectable++
	}
	t.Profile = p.profileOf(t, choice.Rules, v, profiles)
	// Tests that share a process, or can race with each other, stay in one shard.
	if whole := part.Compiled() && (t.Rules.SharedProcess || info.Options.Race); whole && !p.division.Holds(info.ID) || !whole && !p.division.Holds(choice.Test.ID) {
		return nil
	}
	tasks := []*Task{t}
	if info.Open {
		t.Tests = p.Known(t, p.History.Listing(test.ID), false)
	} else if part.Compiled() && t.Rules.SubtestsApart && !test.Implicit {
		known := p.History.Subtests(t.Scope(), test.Name)
		tasks = p.pieces(t, test, known, known)
		// The failure may be a race between the pieces, or lie in a subtest that the list has lost.
		if p.Request.Failed && (p.wanted(test) || p.History.UnsettledBelow(choice.Test.ID, v.Label, known)) {
			return tasks
		}
	}
	return slices.DeleteFunc(tasks, func(t *Task) bool { return !slices.ContainsFunc(t.Tests, p.wanted) })
}

// Scope stands for the task's group in the records that all checkouts share.
func (t *Task) Scope() string { return t.Part.Info.Path + t.Variant }

// CheckEntry returns an action that compiles and vets a part, and holds while some source does.
func (p *Plan) CheckEntry(name string, part *Part, source trace.Source) *engine.Entry {
	return &engine.Entry{
		Action: actions.Action{Name: name + " " + part.Info.ID, Settings: actions.NewSettings(part.Group.Code().CheckInputs())},
		State:  trace.State{Source: source, View: p.view, Env: &environ.Environment{}}, Fresh: p.Request.NoCache,
	}
}

// wanted reports whether --failed, if it was given, takes a test.
func (p *Plan) wanted(t selection.Test) bool {
	return !p.Request.Failed || !t.Unselected && (p.History.Unsettled(t.ID) || p.Request.Series.Selected(t.ID))
}

// Known turns the tests of an open unit into those of its task. sure says that there are no others.
func (p *Plan) Known(t *Task, found []toolchain.Test, sure bool) []selection.Test {
	for i := range found {
		found[i].File = workspace.Path(p.selector.Root, found[i].File)
	}
	whole, tests := p.selector.Whole(t.Part.Info), p.selector.Mark(t.Part.Info, found)
	whole.ID += t.Variant
	for i := range tests {
		tests[i].ID += t.Variant
	}
	if whole.Implicit = sure || len(found) > 0; !p.wanted(whole) {
		for i := range tests {
			tests[i].Unselected = !p.wanted(tests[i])
		}
	}
	return slices.Insert(tests, 0, whole)
}

// Names returns the task's tests as Group.Form and a Launch take them.
func (t *Task) Names() []string {
	if t.Part.Info.Open {
		return []string{t.NamePart}
	} else if t.Piece != nil {
		return []string{t.Whole.Name}
	}
	names := make([]string, len(t.Tests))
	for i, test := range t.Tests {
		names[i] = test.Name
	}
	return names
}

// Partial reports whether the task runs only some of a test's subtests.
func (t *Task) Partial() bool {
	if t.Piece != nil && t.Piece.Only != "" {
		return t.Part.Info.Options.NarrowsSubtest(t.Whole.Name, t.Piece.Only)
	}
	return t.Part.Compiled() && slices.ContainsFunc(t.Tests, func(test selection.Test) bool { return t.Part.Info.Options.Narrows(test.Name) })
}

// decode returns nil unless data holds a report for each of the task's tests.
func (t *Task) decode(data []byte) []history.Report {
	if t.Part.Info.Open {
		return history.Decode(data, history.AnyNumber)
	}
	return history.Decode(data, len(t.Tests))
}

// readAnswer follows a look-up of a task's entry.
func (p *Plan) readAnswer(t *Task) {
	answer := t.Entry.Answer
	if t.Stored = nil; answer.Found {
		t.Stored = t.decode(answer.Result.Report)
	}
	if t.Stored != nil && t.Part.Info.Open {
		found := make([]toolchain.Test, len(t.Stored)-1)
		for i, r := range t.Stored[1:] {
			found[i] = toolchain.Test{Name: r.Verdict.Name, File: r.File, Line: r.Line}
		}
		t.Tests = p.Known(t, found, true)
	}
	t.Bypass = p.bypass(t)
	t.Entry.Fresh = t.Bypass != ""
	t.Reusable = t.Stored != nil && t.Held == nil && (t.Entry.Hit() || !t.Together && p.Request.Series.Owns(answer))
}

func (p *Plan) bypass(t *Task) string {
	switch o := t.Part.Info.Options; {
	case t.Audited:
		return "it was audited"
	case p.Request.Write:
		return "--write runs every test"
	case o.Produces && t.Part.Compiled():
		return "its artifacts or raw coverage data were asked for"
	case p.Request.NoCache || o.Count > 0:
		return "the cache was turned off"
	case p.Request.Seed != nil || o.Seed != nil:
		return "a seed was given"
	case o.Shuffles(p.Request.Args):
		return "-shuffle asks for a new order"
	case !t.Rules.Cache:
		return "a rule in " + config.Name + " turns its caching off"
	}
	tests := t.Tests
	if t.Together {
		tests = append(slices.Clip(tests), selection.Test{Name: ParallelTests})
	}
	for _, test := range tests {
		if owed := p.History.PassesOwed(t.Scope(), test.Name); owed > 0 {
			return fmt.Sprintf("%s is flaky, and has passed %d of the %d times in a row that caching needs", test.Name, history.TrustedAfter-owed, history.TrustedAfter)
		}
	}
	return ""
}

// Together returns the task that runs some parallel tests of a part in one process, looked up.
func (p *Plan) Together(ctx context.Context, part *Part, profile *Profile, tests []selection.Test) *Task {
	t := &Task{Profile: profile, Part: part, Tests: tests, Together: true}
	_ = p.key(t, nil) // The part's own tasks have shown that it can start.
	// A race here may have left no trace to mask another machine's pass with.
	e, raced := p.planner.Runner.Engine, slices.ContainsFunc(tests, func(test selection.Test) bool { return p.History.Unsettled(test.ID) })
	if e.LookUp(&t.Entry); !raced && p.bypass(t) == "" {
		e.Fetch(ctx, &t.Entry)
	}
	p.readAnswer(t)
	return t
}

// Describe returns one of the task's tests with no verdict.
func (t *Task) Describe(test selection.Test) event.Test {
	info := t.Part.Info
	return event.Test{
		ID: test.ID, Verdict: event.Verdict{Name: test.Name}, Tool: info.Tool, Package: info.Path, File: test.File, Line: test.Line,
		Kind: t.Rules.Kind, Where: "local", MarksErrors: info.MarksErrors, Variant: t.Variant, Quarantined: t.Quarantined(),
	}
}

// Result returns one of the task's tests with a report's verdict.
func (t *Task) Result(test selection.Test, r history.Report) event.Test {
	result := t.Describe(test)
	if result.Verdict = r.Verdict; result.Status != event.Passed {
		result.Hints = r.Hints
		if withheld := t.Env.Withheld(r.Variables); len(withheld) > 0 {
			result.Hints = append(slices.Clip(r.Hints), event.Hint{
				Code: event.HintVariable, Message: "it looks for " + event.Some(withheld) + ", which you have set but tests do not see",
				Help: fmt.Sprintf("use --env %s, or add pass_env = [%[1]q] under [test] in %s", withheld[0], config.Name),
			})
		}
	}
	if result.Attachments, result.Kind = r.Attachments, cmp.Or(result.Kind, r.Kind); r.Remote {
		result.Where = "remote"
	}
	return result
}

// RuleHelp words the rule that gives the task's group a setting.
func (t *Task) RuleHelp(setting string) string { return config.RuleHelp(t.Part.Info.ID, setting) }
