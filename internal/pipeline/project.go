package pipeline

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
)

// projects returns those that hold the request's one path or lie below it, and that path.
func (s *Session) projects(request Request, role string, known []string) ([]detect.Project, string, error) {
	path, dir := s.Dir, s.Dir
	if len(request.Targets) > 0 {
		text := strings.TrimSuffix(request.Targets[0], "/...")
		if path = text; !filepath.IsAbs(path) {
			path = filepath.Join(s.Dir, path)
		}
		path, _ = filepath.EvalSymlinks(path)
		if dir = path; !under(s.Root, path) {
			return nil, "", event.Errorf(event.UsageInvalid, "%s is not a file or folder in the workspace at %s", text, s.Root).WithHelp("use -C DIR for another workspace")
		} else if !isFolder(path) {
			dir = filepath.Dir(path)
		}
	}
	var forced []string
	if request.Tool != "" {
		forced = []string{request.Tool}
	}
	if err := checkTools(forced, role, known); err != nil {
		return nil, "", err
	}
	found := detect.Find(s.Root, []string{dir}, forced)
	// Of those that hold the path, only an ecosystem's innermost counts.
	return slices.DeleteFunc(slices.Clone(found), func(p detect.Project) bool {
		return !under(path, p.Dir) && (!under(p.Dir, path) || slices.ContainsFunc(found, func(inner detect.Project) bool {
			return inner.Ecosystem == p.Ecosystem && inner.Dir != p.Dir && under(p.Dir, inner.Dir) && under(inner.Dir, path)
		}))
	}), path, nil
}

func noTool(role, path string, known []string) event.Diagnostic {
	return event.Errorf(event.NoTool, "no %s was found for %s", role, path).WithHelp("name one with --tool: " + strings.Join(known, ", "))
}

// Detect finds the projects at the request's path, and their tools. It starts no process.
func (s *Session) Detect(request Request) (event.Detected, error) {
	names := detect.Known()
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names.Runners, names.Checkers, names.Builders))))
	projects, path, err := s.projects(request, "tool", known)
	detected := event.Detected{Projects: []event.Project{}}
	if err != nil {
		return detected, err
	} else if len(projects) == 0 {
		return detected, noTool("project", path, known)
	}
	for _, p := range projects {
		found := event.Project{Dir: s.name(p.Dir), Ecosystem: p.Ecosystem, Toolset: event.Toolset{CheckTools: []event.Tool{}, DetectedFrom: []string{}}}
		describe := func(tool toolchain.Tool, evidence toolchain.Evidence) *event.Tool {
			described := &event.Tool{Name: tool.Name, Cmd: tool.Cmd}
			if evidence.File != "" {
				if described.Config = s.name(filepath.Join(p.Dir, evidence.File)); !slices.Contains(found.DetectedFrom, described.Config) {
					found.DetectedFrom = append(found.DetectedFrom, described.Config)
				}
			}
			return described
		}
		if p.Runner != nil {
			found.TestRunner = describe(p.Runner.Adapter.Tool, p.Runner.Evidence)
		}
		if p.Builder != nil {
			found.BuildTool = describe(p.Builder.Adapter.Tool, p.Builder.Evidence)
		}
		for _, c := range p.Checkers {
			tool := describe(c.Adapter.Tool, c.Evidence)
			found.CheckTool, found.CheckTools = cmp.Or(found.CheckTool, tool), append(found.CheckTools, *tool)
		}
		detected.Projects = append(detected.Projects, found)
	}
	detected.Toolset = detected.Projects[max(slices.IndexFunc(projects, func(p detect.Project) bool { return p.Runner != nil }), 0)].Toolset
	return detected, nil
}

// Check runs the checkers of the projects at the request's path. Findings, and
// whatever went wrong, are among the diagnostics.
func (s *Session) Check(ctx context.Context, request Request) (event.Checked, []event.Diagnostic) {
	checked, known := event.Checked{Tools: []string{}, Actions: []event.Action{}}, detect.Known().Checkers
	p, err := s.newPlan(request)
	if err != nil {
		return checked, s.diagnoseAll(err)
	}
	projects, path, err := s.projects(request, "checker", known)
	if err != nil {
		return checked, s.diagnoseAll(err)
	}
	var (
		all      errgroup.Group
		findings []*[]event.Diagnostic
	)
	all.SetLimit(p.jobs())
	for _, project := range projects {
		part := project.Dir
		if under(part, path) {
			part = path
		}
		for _, checker := range project.Checkers {
			if !slices.Contains(checked.Tools, checker.Adapter.Name) {
				checked.Tools = append(checked.Tools, checker.Adapter.Name)
			}
			found := new([]event.Diagnostic)
			findings = append(findings, found)
			all.Go(func() error {
				*found = p.runChecker(ctx, checker.Adapter, project.Project, part)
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
	checked.Tool, checked.Actions = checked.Tools[0], append(checked.Actions, p.host.done...)
	return checked, append(explainAll(slices.Compact(diagnostics)), p.windUp()...)
}

// runChecker keeps the findings in a part of the project, and those that may be why it has none.
func (p *plan) runChecker(ctx context.Context, checker toolchain.Checker, project toolchain.Project, part string) (kept []event.Diagnostic) {
	steps := &stepper{host: p.host}
	found, err := checker.Check(ctx, steps, project, part)
	for _, d := range found {
		d.Tool, d.Code = checker.Name, cmp.Or(d.Code, event.Finding)
		if d.Code == event.Finding && part != project.Dir && d.File != "" && !under(part, d.File) {
			if !d.Blocking {
				continue
			}
			d.Help = cmp.Or(d.Help, "mend this first: it may have kept "+checker.Name+" from checking "+p.name(part))
		}
		d.File = p.name(d.File)
		kept = append(kept, d)
	}
	if err != nil {
		kept = append(kept, p.diagnoseAll(err)...)
	}
	return steps.redacted(kept)
}

// windUp ends a plan that ran no tests, and returns what it has to tell.
func (p *plan) windUp() []event.Diagnostic {
	p.noteStore(p.save())
	if p.host.ran.Load() {
		p.scratch.sweep()
	}
	return slices.Concat(p.notices, explainAll(p.host.told), p.keepWithinCap(p.host.ran.Load()))
}

// Build runs the actions that the request's targets name, or all. In a workspace
// that declares none, or if a tool is named, it runs the projects' build tools.
func (s *Session) Build(ctx context.Context, request Request) (event.Built, []event.Diagnostic) {
	built := event.Built{Artifacts: []string{}, Actions: []event.Action{}}
	p, err := s.newPlan(request)
	if err != nil {
		return built, s.diagnoseAll(err)
	}
	if len(p.config.Actions) > 0 && request.Tool == "" {
		err = p.buildDeclared(ctx, &built)
	} else {
		err = p.buildProjects(ctx, &built)
	}
	built.Actions = append(built.Actions, p.host.done...)
	diagnostics := p.windUp()
	if err != nil {
		diagnostics = append(diagnostics, s.diagnoseAll(err)...)
	}
	return built, diagnostics
}

// buildProjects takes them one by one: each tool uses every core.
func (p *plan) buildProjects(ctx context.Context, built *event.Built) error {
	known, targets := detect.Known().Builders, p.request.Targets
	if p.request.CheckDeterminism {
		return event.Errorf(event.UsageInvalid, "--check-determinism compares the outputs of declared actions").WithHelp("add an [action.NAME] section to assay.toml, and leave --tool out")
	}
	if len(targets) > 0 {
		if _, err := os.Stat(filepath.Join(p.Dir, strings.TrimSuffix(targets[0], "/..."))); len(targets) > 1 || err != nil && !filepath.IsAbs(targets[0]) {
			return event.Errorf(event.UsageInvalid, "no action is named %s", targets[len(targets)-1]).WithHelp("name declared actions, or one project's folder")
		}
	}
	projects, path, err := p.projects(p.request, "build tool", known)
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
		steps, earlier := &stepper{host: p.host}, len(p.host.done)
		artifacts, err := project.Builder.Adapter.Build(ctx, steps, project.Project)
		if err != nil {
			if p.host.told = append(p.host.told, steps.redacted(p.diagnoseAll(err))...); len(p.host.done) > earlier {
				p.host.done[len(p.host.done)-1].Failed = true
			}
		}
		for _, artifact := range artifacts {
			built.Artifacts = append(built.Artifacts, p.name(artifact))
		}
	}
	if built.Tool = strings.Join(tools, ", "); tools == nil && ctx.Err() == nil {
		return noTool("build tool", path, known)
	}
	return nil
}
