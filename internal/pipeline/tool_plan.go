package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

// found is what a plan's targets take in.
type found struct {
	packages []*golang.Package
	units    []foundUnit
}

// foundUnit has no Command if it only stands for a project whose tests cannot be listed.
type foundUnit struct {
	toolchain.Unit
	tool   string
	errors []event.Diagnostic
}

// find asks each runner for its tests.
func (p *plan) find(ctx context.Context) (f found, err error) {
	forced := p.config.Test.Tools
	if p.request.Tool != "" {
		forced = []string{p.request.Tool}
	}
	if err := checkTools(forced, "test runner", detect.Known().Runners); err != nil {
		return f, err
	}
	var (
		dirs      []string
		goTargets []golang.Target
	)
	for _, t := range p.targets {
		if dir := t.folder(); dir != "" && !p.request.vetOnly {
			dirs = append(dirs, dir)
		}
		if t.File == "" && (forced == nil || slices.Contains(forced, "go")) {
			goTargets = append(goTargets, t.Target)
		}
	}
	projects := make(chan []detect.Project, 1)
	go func() { projects <- detect.Find(p.Root, dirs, forced) }()
	var noModule error
	f.packages, err = p.toolchain.Plan(ctx, golang.Request{
		Dir: p.Dir, Targets: goTargets, Flags: p.request.Flags, Fresh: p.request.NoCache, NoModule: &noModule,
		Warn: func(d event.Diagnostic) { p.notices = append(p.notices, d) },
	})
	p.notices = append(p.notices, golang.UnknownReleases(f.packages)...)
	others := slices.DeleteFunc(<-projects, func(project detect.Project) bool {
		return project.Runner == nil || project.Runner.Adapter.Units == nil || !slices.ContainsFunc(p.targets, func(t target) bool {
			return t.enters(project.Dir+"/") || t.folder() != "" && under(project.Dir, t.folder())
		})
	})
	switch {
	case err != nil || p.request.vetOnly:
		return f, err
	case len(others) == 0:
		return f, noModule
	}
	f.units, err = p.findUnits(ctx, others, len(f.packages) > 0 && forced == nil)
	return f, err
}

func checkTools(names []string, role string, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return event.Errorf(event.UsageInvalid, "%s is not a %s that assay knows", name, role).WithHelp("name one of " + strings.Join(known, ", "))
		}
	}
	return nil
}

// findUnits passes over a tool that is not installed if besideGo is set, as
// `go test` does: many Go repositories hold a web site that few people build.
func (p *plan) findUnits(ctx context.Context, projects []detect.Project, besideGo bool) ([]foundUnit, error) {
	lists, failures := make([][]toolchain.Unit, len(projects)), make([][]event.Diagnostic, len(projects))
	var all errgroup.Group
	all.SetLimit(p.jobs())
	for i, project := range projects {
		all.Go(func() error {
			steps := &stepper{host: p.host}
			units, err := project.Runner.Adapter.Units(ctx, steps, project.Project)
			if lists[i] = units; err != nil {
				failures[i] = steps.redacted(p.diagnoseAll(err))
			}
			return ctx.Err()
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	var units []foundUnit
	seen := map[[2]string]bool{}
	// Where two projects claim a file, the inner one has it.
	for i, project := range slices.Backward(projects) {
		tool := project.Runner.Adapter.Name
		if problems := failures[i]; problems != nil {
			if d := problems[0]; besideGo && d.Code == event.ToolMissing {
				d.Severity, d.Message = event.Warning, d.Message+", so its tests did not run"
				p.notices = append(p.notices, d.WithHelp(d.Help+`; or set tools = ["go"] under [test] in assay.toml`))
				continue
			}
			units = append(units, foundUnit{toolchain.Unit{File: project.Dir, Listed: true}, tool, problems})
		}
		for _, u := range lists[i] {
			if key := [2]string{u.File, u.Label}; !seen[key] {
				seen[key], units = true, append(units, foundUnit{u, tool, nil})
			}
		}
	}
	slices.SortStableFunc(units, func(a, b foundUnit) int { return strings.Compare(a.File, b.File) })
	return units, nil
}

// diagnoseAll takes joined errors apart, and spells their files from the root.
func (s *Session) diagnoseAll(err error) (all []event.Diagnostic) {
	if joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err); ok {
		for _, part := range joined.Unwrap() {
			all = append(all, s.diagnoseAll(part)...)
		}
		return all
	}
	d := Diagnose(err)
	d.File = s.name(d.File)
	return []event.Diagnostic{d}
}

// unitGroup returns nil if nothing in a unit can be selected.
func (p *plan) unitGroup(u foundUnit, base tools) *group {
	id := "./" + p.name(u.File)
	g := &group{ID: id, Path: id, Tool: u.tool, Errors: u.errors, Options: p.options, code: noCode{}, tools: base, unit: &u.Unit}
	g.check.Found = true
	if u.Listed {
		tests := make([]test, len(u.Tests))
		for i, t := range u.Tests {
			tests[i] = p.unitTest(g, t)
		}
		p.choose(g, tests)
		for _, t := range tests {
			p.addUnitTask(g, t, t.Name, t.unselected)
		}
	} else if len(p.askingFor(g)) > 0 {
		p.addUnitTask(g, p.wholeOf(g), "", false)
	}
	if g.tasks == nil && g.Errors == nil {
		return nil
	}
	return g
}

func (p *plan) unitTest(g *group, t toolchain.Test) test {
	if t.File == "" {
		t.File = g.unit.File
	}
	return test{id: g.ID + ":" + t.Name, Name: t.Name, File: p.name(t.File), Line: t.Line}
}

// unitRules says which rules apply to a unit's test. All those of an open unit have the same.
func (p *plan) unitRules(g *group, name string) string {
	return p.applying(func(t target) bool { return t.enters(g.unit.File) && (g.open() || t.names(name)) }, name, g.open())
}

// askingFor returns the targets that take tests of an open unit.
func (p *plan) askingFor(g *group) []target {
	applies := p.unitRules(g, "")
	return slices.DeleteFunc(slices.Clone(p.targets), func(t target) bool { return !t.enters(g.unit.File) || !p.admits(t, applies) })
}

func (p *plan) addUnitTask(g *group, first test, name string, unselected bool) {
	applies := p.unitRules(g, name)
	if unselected {
		return
	}
	p.selectable++
	t := &task{group: g, tests: []test{first}}
	if g.open() {
		t.tests = p.lastKnown(g)
	}
	if p.request.Shard.holds(first.id) && slices.ContainsFunc(t.tests, p.wanted) {
		p.formCommand(t, applies, name)
		g.tasks = append(g.tasks, t)
	}
}

// formCommand gives a unit's task its command, and the profile and key that follow.
func (p *plan) formCommand(t *task, applies, name string) {
	g := t.group
	t.name, t.applies, t.command = name, applies, g.unit.Command(name, p.request.Args)
	t.profile = p.newProfile(g, variablesOf(g.tools, t.command), applies)
	t.state = state{g.code, p.look, t.env}
	t.action = actions.Action{
		Name:     strings.Join([]string{"test", g.Tool, g.ID, g.unit.Label, name}, " "),
		Settings: actions.NewSettings(slices.Concat(t.inputs, p.commandInputs(t.command, t.env))),
	}
	if program(t.command, t.env) == "" && g.Errors == nil {
		g.Errors = []event.Diagnostic{event.Errorf(event.ToolMissing, "%s cannot be found", t.command.Args[0]).WithHelp("install it, or put it on PATH")}
	}
}

// listedStart returns the last line, up to a target's, where a listed test starts.
// One file's tests can be in several units.
func (p *plan) listedStart(t target) (line int) {
	if t.Line == 0 {
		return 0
	}
	for _, u := range p.units {
		for _, test := range u.Tests {
			if test.Line <= t.Line && test.File == t.File {
				line = max(line, test.Line)
			}
		}
	}
	return line
}

// choose marks the tests of a unit that the targets and names leave out.
func (p *plan) choose(g *group, tests []test) {
	chosen := make([]bool, len(tests))
	for _, t := range p.targets {
		// A line belongs to the last test that starts at or before it.
		line := p.listedStart(t)
		for _, test := range tests {
			if test.Line <= t.Line && p.path(test.File) == t.File {
				line = max(line, test.Line)
			}
		}
		whole := t.enters(g.unit.File)
		for i, test := range tests {
			var selects bool
			if t.Line > 0 {
				selects = p.path(test.File) == t.File && test.Line == line
			} else {
				selects = (whole || t.enters(p.path(test.File))) && (t.names(test.Name) || t.Test == wholeName(g) || isRedacted(test.Name))
			}
			chosen[i] = chosen[i] || selects && p.admits(t, p.unitRules(g, test.Name))
		}
	}
	for i := range tests {
		t := &tests[i]
		t.unselected = !chosen[i] || !isRedacted(t.Name) && (!strings.Contains(t.Name, p.request.Name) || !p.options.Selects(t.Name))
	}
}
