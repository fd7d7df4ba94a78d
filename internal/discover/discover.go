// Package discover asks every ecosystem for the groups of tests that some targets take in.
package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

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
	// Tools, if not nil, names the only runners to ask.
	Tools []string
	// OnlyCompiled leaves out the runners that give units.
	OnlyCompiled bool
}

// Find returns the planners' groups, and then those of the other runners' units.
func (t *Toolchains) Find(ctx context.Context, runner *steps.Runner, q Query) (all toolchain.Found, err error) {
	if err := CheckTools(q.Tools, "test runner", detect.Known().Runners); err != nil {
		return all, err
	}
	targets := q.Request.Targets
	var dirs []string
	for _, target := range targets {
		if target.Tool == "" && !q.OnlyCompiled {
			dirs = append(dirs, target.Dir)
		}
	}
	detected := make(chan []detect.Project, 1)
	go func() { detected <- detect.Find(t.workspace.Root, dirs, q.Tools) }()
	all, err = plan(ctx, t.Planners, q)
	projects := slices.DeleteFunc(<-detected, func(project detect.Project) bool {
		return project.Runner == nil || project.Runner.Adapter.Units == nil || !slices.ContainsFunc(targets, func(target toolchain.Target) bool {
			return selection.Enters(target, project.Dir+"/") || target.Tool == "" && workspace.Within(project.Dir, target.Dir)
		})
	})
	switch {
	case err != nil || q.OnlyCompiled:
		return all, err
	case len(projects) == 0:
		return all, all.NoProject
	}
	err = addUnits(ctx, &all, runner, projects, q)
	return all, err
}

func plan(ctx context.Context, planners []detect.NamedPlanner, q Query) (all toolchain.Found, _ error) {
	for _, planner := range planners {
		request := q.Request
		request.Targets = slices.DeleteFunc(slices.Clone(request.Targets), func(t toolchain.Target) bool {
			return selection.NamesUnit(t) || t.Tool != "" && t.Tool != planner.Tool || q.Tools != nil && !slices.Contains(q.Tools, planner.Tool)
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

// addUnits passes over a tool that is not installed if a planner has found groups, as that
// language's own command does: many repositories hold a web site that few people build.
func addUnits(ctx context.Context, found *toolchain.Found, runner *steps.Runner, projects []detect.Project, q Query) error {
	lists, failures := make([][]toolchain.Unit, len(projects)), make([][]event.Diagnostic, len(projects))
	var all errgroup.Group
	all.SetLimit(runner.Jobs)
	for i, project := range projects {
		all.Go(func() error {
			call := &steps.Call{Runner: runner}
			units, err := project.Runner.Adapter.Units(ctx, call, project.Project)
			lists[i], failures[i] = units, call.Diagnostics(nil, err)
			return ctx.Err()
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	var groups []toolchain.Group
	seen, tools := map[[2]string]bool{}, detect.Homes()
	// Where two projects claim a file, the inner one has it.
	for i, project := range slices.Backward(projects) {
		info := toolchain.Info{Tool: project.Runner.Adapter.Name, Workspace: project.Root, Options: q.Options, Tools: tools}
		if problems := failures[i]; problems != nil {
			if d := problems[0]; len(found.Groups) > 0 && q.Tools == nil && d.Code == event.ToolMissing {
				d.Severity, d.Message = event.Warning, d.Message+", so its tests did not run"
				found.Notices = append(found.Notices, d.WithHelp(fmt.Sprintf("%s; or set tools = [%q] under [test] in assay.toml", d.Help, found.Groups[0].Info().Tool)))
				continue
			}
			// This group only stands for a project whose tests cannot be listed.
			broken := info
			broken.Errors = problems
			groups = append(groups, toolchain.Unit{File: project.Dir, Listed: true}.Group(broken))
		}
		for _, u := range lists[i] {
			if key := [2]string{u.File, u.Label}; !seen[key] {
				seen[key], groups = true, append(groups, u.Group(info))
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b toolchain.Group) int { return strings.Compare(a.Info().File, b.Info().File) })
	found.Groups = append(found.Groups, groups...)
	return nil
}
