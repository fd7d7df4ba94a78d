// Package projects is `assay detect`, `assay check` and `assay build`: it finds the
// projects at a path, and runs their own checkers and build tools as cached steps.
package projects

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/declared"
	"github.com/assay-build/assay/internal/discover"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

// Request says where to look. Only a build of declared actions takes more than one target.
type Request struct {
	Targets []string
	// Tool, if not empty, is the only one to use.
	Tool string
}

// find returns the projects that hold the request's one path or lie below it, and that path.
func find(w *workspace.Workspace, request Request, role string, known []string) ([]detect.Project, string, error) {
	path, dir := w.Dir, w.Dir
	if len(request.Targets) > 0 {
		text := strings.TrimSuffix(request.Targets[0], "/...")
		path, _ = filepath.EvalSymlinks(workspace.Path(w.Dir, cmp.Or(text, ".")))
		if dir = path; !workspace.Within(w.Root, path) {
			return nil, "", event.Errorf(event.UsageInvalid, "%s is not a file or folder in the workspace at %s", text, w.Root).WithHelp("use -C DIR for another workspace")
		} else if !workspace.IsFolder(path) {
			dir = filepath.Dir(path)
		}
	}
	var forced []string
	if request.Tool != "" {
		forced = []string{request.Tool}
	}
	if err := discover.CheckTools(forced, role, known); err != nil {
		return nil, "", err
	}
	found := detect.Find(w.Root, []string{dir}, forced)
	// Of those that hold the path, only an ecosystem's innermost counts.
	return slices.DeleteFunc(slices.Clone(found), func(p detect.Project) bool {
		return !workspace.Within(path, p.Dir) && (!workspace.Within(p.Dir, path) || slices.ContainsFunc(found, func(inner detect.Project) bool {
			return inner.Ecosystem == p.Ecosystem && inner.Dir != p.Dir && workspace.Within(p.Dir, inner.Dir) && workspace.Within(inner.Dir, path)
		}))
	}), path, nil
}

func noTool(role, path string, known []string) event.Diagnostic {
	return event.Errorf(event.NoTool, "no %s was found for %s", role, path).WithHelp("name one with --tool: " + strings.Join(known, ", "))
}

// Detect finds the projects at the request's path, and their tools. It starts no process.
func Detect(w *workspace.Workspace, request Request) (event.Detected, error) {
	names := detect.Known()
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names.Runners, names.Checkers, names.Builders))))
	projects, path, err := find(w, request, "tool", known)
	detected := event.Detected{Projects: []event.Project{}}
	if err != nil {
		return detected, err
	} else if len(projects) == 0 {
		return detected, noTool("project", path, known)
	}
	for _, p := range projects {
		found := event.Project{Dir: w.Name(p.Dir), Ecosystem: p.Ecosystem, Toolset: event.Toolset{CheckTools: []event.Tool{}, DetectedFrom: []string{}}}
		describe := func(tool toolchain.Tool, clue toolchain.Clue) *event.Tool {
			described := &event.Tool{Name: tool.Name, Cmd: tool.Cmd}
			if clue.File != "" {
				if described.Config = w.Name(filepath.Join(p.Dir, clue.File)); !slices.Contains(found.DetectedFrom, described.Config) {
					found.DetectedFrom = append(found.DetectedFrom, described.Config)
				}
			}
			return described
		}
		if p.Runner != nil {
			found.TestRunner = describe(p.Runner.Adapter.Tool, p.Runner.Clue)
		}
		if p.Builder != nil {
			found.BuildTool = describe(p.Builder.Adapter.Tool, p.Builder.Clue)
		}
		for _, c := range p.Checkers {
			tool := describe(c.Adapter.Tool, c.Clue)
			found.CheckTool, found.CheckTools = cmp.Or(found.CheckTool, tool), append(found.CheckTools, *tool)
		}
		detected.Projects = append(detected.Projects, found)
	}
	detected.Toolset = detected.Projects[max(slices.IndexFunc(projects, func(p detect.Project) bool { return p.Runner != nil }), 0)].Toolset
	return detected, nil
}

// Check runs the checkers of the projects at the request's path. Findings, and
// whatever went wrong, are among the diagnostics.
func Check(ctx context.Context, runner *steps.Runner, request Request) (event.Checked, []event.Diagnostic) {
	w := runner.Engine.Workspace
	checked, known := event.Checked{Tools: []string{}, Actions: []event.Action{}}, detect.Known().Checkers
	projects, path, err := find(w, request, "checker", known)
	if err != nil {
		return checked, w.Diagnose(err)
	}
	var (
		all      errgroup.Group
		findings []*[]event.Diagnostic
	)
	all.SetLimit(runner.Jobs)
	for _, project := range projects {
		part := project.Dir
		if workspace.Within(part, path) {
			part = path
		}
		for _, checker := range project.Checkers {
			if !slices.Contains(checked.Tools, checker.Adapter.Name) {
				checked.Tools = append(checked.Tools, checker.Adapter.Name)
			}
			found := new([]event.Diagnostic)
			findings = append(findings, found)
			all.Go(func() error {
				*found = runChecker(ctx, runner, checker.Adapter, project.Project, part)
				return nil
			})
		}
	}
	_ = all.Wait() // None fails.
	if findings == nil {
		return checked, []event.Diagnostic{noTool("checker", path, known)}
	}
	var diagnostics []event.Diagnostic
	for _, found := range findings {
		diagnostics = append(diagnostics, *found...)
	}
	slices.SortStableFunc(diagnostics, func(a, b event.Diagnostic) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	checked.Tool, checked.Actions = checked.Tools[0], append(checked.Actions, runner.Done()...)
	return checked, slices.Compact(diagnostics)
}

// runChecker keeps the findings in a part of the project, and those that may be why it has none.
func runChecker(ctx context.Context, runner *steps.Runner, checker toolchain.Checker, project toolchain.Project, part string) (kept []event.Diagnostic) {
	w, call := runner.Engine.Workspace, &steps.Call{Runner: runner}
	found, err := checker.Check(ctx, call, project, part)
	for _, d := range found {
		d.Tool, d.Code = checker.Name, cmp.Or(d.Code, event.Finding)
		if d.Code == event.Finding && part != project.Dir && d.File != "" && !workspace.Within(part, d.File) {
			if !d.Blocking {
				continue
			}
			d.Help = cmp.Or(d.Help, "mend this first: it may have kept "+checker.Name+" from checking "+w.Name(part))
		}
		d.File = w.Name(d.File)
		kept = append(kept, d)
	}
	return call.Diagnostics(kept, err)
}

// Build runs the actions that the request's targets name, or all. In a workspace that
// declares none, or if a tool is named, it runs the projects' build tools. Failures
// are told, and an error says that nothing could be built.
func Build(ctx context.Context, builder *declared.Builder, request Request) (built event.Built, err error) {
	built = event.Built{Artifacts: []string{}, Actions: []event.Action{}}
	sections := builder.Runner.Config.Actions
	switch {
	case len(sections) > 0 && request.Tool == "":
	case builder.Twice:
		return built, event.Errorf(event.UsageInvalid, "--check-determinism compares the outputs of declared actions").WithHelp("add an [action.NAME] section to assay.toml, and leave --tool out")
	default:
		err = buildProjects(ctx, builder.Runner, request, &built)
		return built, err
	}
	all, names := slices.Sorted(maps.Keys(sections)), request.Targets
	for _, name := range names {
		if !slices.Contains(all, name) {
			return built, event.Errorf(event.UsageInvalid, "%s has no action named %s", config.Name, name).WithHelp("name one of " + strings.Join(all, ", "))
		}
	}
	if len(names) == 0 {
		names = all
	}
	built.Actions = append(built.Actions, builder.Build(ctx, names)...)
	for _, name := range all {
		if declared.Built(built.Actions, name) {
			built.Artifacts = append(built.Artifacts, sections[name].Outputs...)
		}
	}
	return built, ctx.Err()
}

// buildProjects takes them one by one: each tool uses every core.
func buildProjects(ctx context.Context, runner *steps.Runner, request Request, built *event.Built) error {
	w, known, targets := runner.Engine.Workspace, detect.Known().Builders, request.Targets
	if len(targets) > 0 {
		if _, err := os.Stat(filepath.Join(w.Dir, strings.TrimSuffix(targets[0], "/..."))); len(targets) > 1 || err != nil && !filepath.IsAbs(targets[0]) {
			return event.Errorf(event.UsageInvalid, "no action is named %s", targets[len(targets)-1]).WithHelp("name declared actions, or one project's folder")
		}
	}
	projects, path, err := find(w, request, "build tool", known)
	if err != nil {
		return err
	}
	var tools []string
	for _, project := range projects {
		if project.Builder == nil || ctx.Err() != nil {
			continue
		}
		if !slices.Contains(tools, project.Builder.Adapter.Name) {
			tools = append(tools, project.Builder.Adapter.Name)
		}
		call, earlier := &steps.Call{Runner: runner}, len(built.Actions)
		artifacts, err := project.Builder.Adapter.Build(ctx, call, project.Project)
		runner.Engine.Tell(call.Diagnostics(nil, err)...)
		if built.Actions = append(built.Actions, runner.Done()[earlier:]...); err != nil && len(built.Actions) > earlier {
			built.Actions[len(built.Actions)-1].Failed = true
		}
		for _, artifact := range artifacts {
			built.Artifacts = append(built.Artifacts, w.Name(artifact))
		}
	}
	if built.Tool = strings.Join(tools, ", "); tools == nil && ctx.Err() == nil {
		return noTool("build tool", path, known)
	}
	return nil
}
