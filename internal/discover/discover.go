// Package discover asks every ecosystem for the groups of tests that some targets take in.
package discover

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

// Toolchains holds the planners of one workspace, which remember what they have read.
type Toolchains struct {
	workspace *workspace.Workspace
	Planners  []detect.NamedPlanner
}

// New reads nothing yet.
func New(w *workspace.Workspace) *Toolchains {
	return &Toolchains{w, detect.Planners(w.Root, w.Store, w.Memo)}
}

// Save stores what was learnt about the workspace, if anything was.
func (t *Toolchains) Save() error {
	var failures []error
	for _, planner := range t.Planners {
		failures = append(failures, planner.Save())
	}
	return errors.Join(append(failures, t.workspace.Save())...)
}

// ParseTarget lets each planner read a target in its own way first. Paths start at dir.
func (t *Toolchains) ParseTarget(dir, text string) (toolchain.Target, error) {
	if target, ok := t.parseCommand(text); ok {
		return target, nil
	}
	for _, planner := range t.Planners {
		if target, ok := planner.ParseTarget(dir, text); ok {
			return target, nil
		}
	}
	return selection.ParseTarget(t.workspace.Root, dir, text)
}

// Tools adds to detect.Homes each planner's tools for the first of some folders that it has any for.
func (t *Toolchains) Tools(ctx context.Context, dirs ...string) environ.Tools {
	all := detect.Homes()
	for _, planner := range t.Planners {
		for _, dir := range dirs {
			if own, ok := planner.Tools(ctx, dir); ok {
				all.Variables, all.Inputs = append(all.Variables, own.Variables...), append(all.Inputs, own.Inputs...)
				all.Readable, all.Shared, all.Trusted = append(all.Readable, own.Readable...), append(all.Shared, own.Shared...), append(all.Trusted, own.Trusted...)
				break
			}
		}
	}
	return all
}

// CheckTools fails for a name that is not among the known ones of some role.
func CheckTools(names []string, role string, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return event.Errorf(event.UsageInvalid, "%s is not a %s that assay knows", name, role).WithHelp("name one of " + strings.Join(known, ", "))
		}
	}
	return nil
}

// Query says what to look for.
type Query struct {
	Request toolchain.Request
	// Options are those of the request's flags.
	Options *toolchain.Options
	// Selector has the rules and the suite that was asked for. Args are the user's own.
	Selector *selection.Selector
	Args     []string
	// Tool, if not "", is the only runner to ask, whatever the configuration says.
	Tool string
	// tools, if not nil, names the only runners to ask.
	tools []string
	// OnlyCompiled leaves out the runners that give units.
	OnlyCompiled bool
}

// Find returns the planners' groups, then those of the other runners' units, and then the declared commands.
func (t *Toolchains) Find(ctx context.Context, runner *steps.Runner, q Query) (all toolchain.Found, err error) {
	if q.tools = runner.Config.Test.Tools; q.Tool != "" {
		q.tools = []string{q.Tool}
	}
	if err := CheckTools(q.tools, "test runner", append(detect.Known().Runners, commandTool)); err != nil {
		return all, err
	}
	targets, suites := q.Request.Targets, suitesOf(q.Selector)
	var dirs []string
	for _, target := range targets {
		if target.Tool == "" && !q.OnlyCompiled && target.File != t.configFile() {
			dirs = append(dirs, target.Dir)
		}
	}
	detected := make(chan []detect.Project, 1)
	go func() { detected <- detect.Survey(t.workspace.Root, dirs, q.tools) }()
	all, err = plan(ctx, t.Planners, q)
	projects := slices.DeleteFunc(<-detected, func(p detect.Project) bool { return dirs == nil || !isTouched(p, targets) })
	if err != nil || q.OnlyCompiled {
		return all, err
	}
	suites = slices.DeleteFunc(suites, func(s suite) bool { return s.isCompiled(all.Groups) })
	for i := range projects {
		projects[i].Args = q.Args
		for _, s := range suites {
			projects[i].Suites = append(projects[i].Suites, s.Invocation)
		}
	}
	listings, err := listAll(ctx, runner, projects, suites)
	if err != nil {
		return all, err
	}
	addUnits(&all, listings, q)
	commands := t.commands(ctx, runner, q)
	all.Groups, all.Notices = append(all.Groups, commands...), slices.Concat(all.Notices, omissions(runner.Config, projects, q))
	if !q.Selector.Typed {
		all.Notices = append(all.Notices, unusedScripts(suites, projects)...)
	}
	if all.NoProject != nil && len(listings)+len(commands) == 0 {
		runner.Engine.Tell(all.Notices...) // They may say what is here instead.
		return all, all.NoProject
	}
	return all, nil
}

func plan(ctx context.Context, planners []detect.NamedPlanner, q Query) (all toolchain.Found, _ error) {
	for _, planner := range planners {
		request := q.Request
		request.Targets = slices.DeleteFunc(slices.Clone(request.Targets), func(t toolchain.Target) bool {
			return selection.NamesUnit(t) || t.Tool != "" && t.Tool != planner.Tool || q.tools != nil && !slices.Contains(q.tools, planner.Tool)
		})
		found, err := planner.Plan(ctx, request)
		if err != nil {
			return all, err
		}
		all.Groups, all.Notices, all.NoProject = append(all.Groups, found.Groups...), append(all.Notices, found.Notices...), cmp.Or(all.NoProject, found.NoProject)
	}
	return all, nil
}

// Earlier returns, by id, some compiled groups as they are in a copy of the workspace at root.
// It lacks any that cannot be planned there.
func (t *Toolchains) Earlier(ctx context.Context, root string, groups []toolchain.Group, flags []toolchain.Flag) map[string]toolchain.Group {
	request := toolchain.Request{Dir: filepath.Join(root, strings.TrimPrefix(t.workspace.Dir, t.workspace.Root)), Flags: flags}
	for _, g := range groups {
		if dir := filepath.Join(root, g.Info().ID); g.Code() != nil && workspace.Within(root, dir) && workspace.IsFolder(dir) {
			request.Targets = append(request.Targets, toolchain.Target{Text: g.Info().ID, Dir: dir})
		}
	}
	// These planners' notes are never saved: the folder is about to go.
	found, _ := plan(ctx, detect.Planners(root, t.workspace.Store, &cas.Memo{}), Query{Request: request})
	byID := map[string]toolchain.Group{}
	for _, g := range found.Groups {
		if len(g.Info().Errors) == 0 {
			byID[g.Info().ID] = g
		}
	}
	return byID
}
