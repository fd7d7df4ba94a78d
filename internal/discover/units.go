package discover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
)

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
