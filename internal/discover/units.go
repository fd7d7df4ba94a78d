package discover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

// listing is one runner's answer for one project, started in the usual way or in a suite's.
type listing struct {
	project  toolchain.Project
	runner   toolchain.Runner
	units    []toolchain.Unit
	problems []event.Diagnostic
}

func list(ctx context.Context, runner *steps.Runner, listings []*listing) error {
	var all errgroup.Group
	all.SetLimit(runner.Jobs)
	for _, l := range listings {
		all.Go(func() (err error) {
			call := &steps.Call{Runner: runner}
			l.units, err = l.runner.Units(ctx, call, l.project)
			l.problems = call.Diagnostics(nil, err)
			return ctx.Err()
		})
	}
	return all.Wait()
}

// listAll gives the projects' usual listings, and then those of the suites.
func listAll(ctx context.Context, runner *steps.Runner, projects []detect.Project, suites []suite) ([]*listing, error) {
	var usual, others []*listing
	for _, p := range projects {
		for _, choice := range p.Runners() {
			if choice.Adapter.Units != nil {
				usual = append(usual, &listing{project: p.Project, runner: choice.Adapter})
			}
		}
	}
	if err := list(ctx, runner, usual); err != nil {
		return nil, err
	}
	for _, s := range suites {
		others = append(others, s.listings(projects, usual)...)
	}
	err := list(ctx, runner, others)
	for _, s := range suites {
		s.claim(slices.Concat(usual, others))
	}
	return slices.Concat(usual, others), err
}

// addUnits passes over a tool that is not installed if a planner has found groups, as that
// language's own command does: many repositories hold a web site that few people build.
func addUnits(found *toolchain.Found, listings []*listing, q Query) {
	var groups []toolchain.Group
	seen, tools := map[[2]string]bool{}, detect.Homes()
	// Where two projects claim a file, the inner one has it.
	slices.SortStableFunc(listings, func(a, b *listing) int { return strings.Compare(b.project.Dir, a.project.Dir) })
	for _, l := range listings {
		info := toolchain.Info{Tool: l.runner.Name, Workspace: l.project.Root, Options: q.Options, Tools: tools, Suite: l.project.Suite.Name}
		if l.problems != nil {
			if d := l.problems[0]; len(found.Groups) > 0 && q.tools == nil && d.Code == event.ToolMissing {
				d.Severity, d.Message = event.Warning, d.Message+", so its tests did not run"
				found.Notices = append(found.Notices, d.WithHelp(fmt.Sprintf("%s; or set tools = [%q] under [test] in %s", d.Help, found.Groups[0].Info().Tool, config.Name)))
				continue
			}
			// This group only stands for a project whose tests cannot be listed.
			broken := info
			broken.Errors = l.problems
			groups = append(groups, toolchain.Unit{File: l.project.Dir, Listed: true}.Group(broken))
		}
		for _, u := range l.units {
			u.Label = strings.TrimSpace(u.Label + " " + info.Suite)
			if key := [2]string{u.File, u.Label}; !seen[key] {
				seen[key], groups = true, append(groups, u.Group(info))
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b toolchain.Group) int { return strings.Compare(a.Info().File, b.Info().File) })
	found.Groups = append(found.Groups, groups...)
}

// isEntered reports whether some target takes in all of a project.
func isEntered(p detect.Project, targets []toolchain.Target) bool {
	return slices.ContainsFunc(targets, func(target toolchain.Target) bool { return selection.Enters(target, p.Dir+"/") })
}

func isTouched(p detect.Project, targets []toolchain.Target) bool {
	return isEntered(p, targets) || slices.ContainsFunc(targets, func(target toolchain.Target) bool {
		return target.Tool == "" && workspace.Within(p.Dir, target.Dir)
	})
}

// omissions warns of what the projects' own commands would do besides. Whoever names
// the tools, a suite or a part of a project has chosen to leave the rest out.
func omissions(c config.Config, projects []detect.Project, q Query) (warnings []event.Diagnostic) {
	if q.Tool != "" || q.Selector.Suite != "" {
		return nil
	}
	for _, p := range projects {
		if !isEntered(p, q.Request.Targets) || q.tools != nil && p.Runner == nil {
			continue
		}
		for _, o := range p.Omissions(projects) {
			if !isDeclared(c, p.Project, o) {
				warnings = append(warnings, o.Warning(p.Project))
			}
		}
	}
	return warnings
}
