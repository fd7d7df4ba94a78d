package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Unit is a set of tests that one command can run: a test file, or a binary.
type Unit struct {
	// File is the absolute path of the file that stands for it. A test's id is that
	// from the workspace's root, a colon and its name, which must tell it from
	// those of other units of the same file.
	File string
	// Label tells it from other units of the same file, if there are any.
	Label string
	// Listed says that Tests are all its tests, and that each gets an action of its
	// own. Otherwise one action runs the unit, and so finds its tests.
	Listed bool
	Tests  []Test
	// Command runs the listed test of that name. For a unit that is not listed it
	// runs at least the tests whose names contain name, which may be "". args are
	// the user's own, from after --.
	Command func(name string, args []string) Command
	// Read gives a result for each test that ran or was skipped. complete says that
	// the runner itself reported reaching its end, and that the results explain its
	// exit code. Without that the unit fails, with its whole output.
	Read func(name string, outcome Outcome) (results []Result, complete bool)
	// Amend, if not nil, tells a command more of its launch. What it adds is in no key.
	Amend func(Command, Launch) Command
	// Narrows says that Amend heeds Launch.Only and Launch.Kept.
	Narrows bool
	// Company and Functions may be nil.
	Company   *Company
	Functions Functions
}

// Test is a test's name and place.
type Test struct {
	Name string
	// File is absolute, or "" for the unit's own. Line is 0 if it is not known.
	File string
	Line int
	// End is its last line, if that is known.
	End int
	// StartUp says that it stands for the whole run of a program that has no test.
	StartUp bool
}

// Result is what became of one test. Its Verdict has the test's name. A Failure's
// files are absolute, and its Source and Rerun are left empty, as is a Diff that
// follows from Expected and Actual. In a unit that is not listed, a failure with no
// name is that of the whole unit, and shows whichever tests were selected.
type Result struct {
	Verdict event.Verdict
	// File and Line are as in Test.
	File string
	Line int
	// Output is what the test printed, with the runner's account of its failure.
	Output string
	// Parallel says, under the race detector, that it runs beside others when they share a process.
	Parallel bool
	// Mixed says that it was repeated in one process, and both passed and failed.
	Mixed bool
	// Entered indexes Evidence.Code. Leaves says that a later test of its process can tell that it ran.
	Entered []int
	Leaves  bool
	// Kept says that it did not run, as Launch.Kept asked.
	Kept bool
}

// RepeatMark and a number tell a test from an earlier one of the same name.
const RepeatMark = " #"

// unitGroup is a Unit as a Group. It needs no build, so it is its own Program.
type unitGroup struct {
	unit Unit
	info Info
}

// Group completes info, which has the Tool, Workspace, Options, Tools and any Errors.
func (u Unit) Group(info Info) Group {
	info.ID = "./" + workspace.Name(info.Workspace, u.File)
	info.Path, info.File, info.Tests, info.Open, info.Builder = info.ID, u.File, u.Tests, !u.Listed, unitBuilder{}
	info.Company, info.Functions, info.Narrows = u.Company, u.Functions, u.Narrows
	if info.Open {
		info.Tests = []Test{{Name: "(" + cmp.Or(u.Label, "file") + ")", Line: 1}}
	}
	return &unitGroup{u, info}
}

type unitBuilder struct{}

func (unitBuilder) Build(_ context.Context, order Order, ready func(Group, Built)) error {
	for _, need := range order.Needs {
		ready(need.Group, Built{Program: need.Group.(*unitGroup)})
	}
	return nil
}

func (g *unitGroup) Info() *Info                            { return &g.info }
func (g *unitGroup) Inputs() []actions.Input                { return nil }
func (g *unitGroup) Code() Code                             { return nil }
func (g *unitGroup) Probed() bool                           { return false }
func (g *unitGroup) Plain(context.Context) (Program, error) { return g, nil }
func (g *unitGroup) Discard()                               {}

func (g *unitGroup) Follow(Launch) func(string) []event.Line { return nil }

func (g *unitGroup) Debuggee(context.Context, string, Launch) ([]string, error) {
	return nil, event.Errorf(event.UsageInvalid, "%s is a test of %s, and assay debugs only Go", g.info.ID, g.info.Tool).
		WithHelp("start that language's debugger with `assay exec -- COMMAND`")
}

func (g *unitGroup) Form(l Launch) Form {
	name, test := strings.Join([]string{g.info.Tool, g.info.ID, g.unit.Label, l.Tests[0]}, " "), l.Tests[0]
	if l.Only != nil {
		name += fmt.Sprintf(" %d %q", l.Only.Line, l.Only.Names)
	}
	if g.info.Open {
		test = "" // The name has it, and the settings stay those of the whole unit.
	}
	command := g.unit.Command(test, l.Args)
	return Form{
		Name: name, Variables: command.Variables(),
		Inputs: func(env *environ.Environment) ([]actions.Input, error) { return command.Inputs(g.info.Workspace, env) },
	}
}

func (g *unitGroup) command(l Launch) Command {
	c := g.unit.Command(l.Tests[0], l.Args)
	if g.unit.Amend != nil {
		c = g.unit.Amend(c, l)
	}
	return c
}

func (g *unitGroup) Action(l Launch) executor.Action { return g.action(g.command(l), l) }

func (g *unitGroup) action(c Command, l Launch) executor.Action {
	extra := maps.Clone(l.Extra)
	if l.Update {
		extra["ASSAY_WRITE"] = "1" // The runner's driver then updates snapshots.
	}
	action := c.Action(g.info.Tools, l.Env, extra)
	action.Timeout = l.Timeout
	return action
}

func (g *unitGroup) Read(l Launch, outcome executor.Outcome) Evidence {
	e := Evidence{Results: g.results(l, outcome), Scripts: []string{g.unit.File}}
	e.Observation = g.unit.Command(l.Tests[0], l.Args).Observation(g.info.Tools, l.Env, l.Level, outcome)
	for _, r := range e.Results {
		e.Scripts = append(e.Scripts, cmp.Or(r.File, g.unit.File))
	}
	for _, a := range outcome.Accesses {
		if a.Ops&sandbox.Read != 0 && filepath.Ext(a.Path) == filepath.Ext(g.unit.File) {
			e.Scripts = append(e.Scripts, a.Path)
		}
	}
	if g.unit.Functions != nil && l.Level != sandbox.None {
		g.unit.Functions.Trace(OutcomeOf(outcome), &e)
	}
	return e
}

// results gives one for each test, and fails the whole unit if its runner left any out.
func (g *unitGroup) results(l Launch, outcome executor.Outcome) (results []Result) {
	read, complete := g.unit.Read(l.Tests[0], OutcomeOf(outcome))
	open, failed, repeats := g.info.Open, false, map[string]int{}
	whole := Result{Verdict: event.Verdict{Name: l.Tests[0], Status: event.Passed}}
	if open {
		whole.Verdict.Name = g.info.Tests[0].Name
	}
	kept, timedOut := map[string]bool{}, "it ran for longer than "+l.Timeout.String()
	for _, name := range l.Kept {
		kept[name] = true
	}
	// A test that hung accounts for the end of its process.
	hung := false
	for _, r := range read {
		name := r.Verdict.Name
		if f := r.Verdict.Failure; outcome.TimedOut && f != nil && f.Code == event.Timeout && open {
			hung, f.Message = true, timedOut
		}
		r.Kept = kept[name] && r.Verdict.Status == event.NotRun
		r.Verdict, failed = r.Verdict.Edited(g.place), failed || r.Verdict.Status == event.Failed
		if name == "" && open && r.Verdict.Status == event.Failed {
			r.Verdict.Name = whole.Verdict.Name
			whole = r
			continue
		}
		if repeats[name]++; repeats[name] > 1 {
			r.Verdict.Name += RepeatMark + strconv.Itoa(repeats[name])
		}
		results = append(results, r)
	}
	// A runner may take it amiss that no test has the name that was asked for.
	if !hung && (!complete || outcome.TimedOut || open && outcome.ExitCode != 0 && !failed && len(read) > 0 || !open && len(read) != 1) {
		f := &event.Failure{Code: event.Fault, Message: fmt.Sprintf("%s did not report on all its tests: %s", g.info.Tool, Ending(outcome.Outcome))}
		if outcome.TimedOut {
			f.Code, f.Message = event.Timeout, timedOut
		}
		whole.Verdict.Status, whole.Verdict.Failure, whole.Output = event.Failed, f, string(outcome.Output)
	}
	switch {
	case open:
		return slices.Insert(results, 0, whole)
	case whole.Verdict.Failure != nil && (!failed || outcome.TimedOut || len(read) > 1):
		return []Result{whole}
	}
	return results
}

// place spells a verdict's files from the root, and adds the line that it names.
func (g *unitGroup) place(v *event.Verdict) {
	if v.Status == event.Failed && v.Failure == nil {
		v.Failure = &event.Failure{Code: event.AssertionFailed, Message: "it failed"}
	}
	if f := v.Failure; f != nil {
		f.Source = workspace.SourceLine(f.File, f.Line)
		f.SpellFiles(func(file string) string { return workspace.Name(g.info.Workspace, file) })
	}
}
