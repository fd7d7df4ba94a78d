package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/assay-build/assay/internal/declared"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// Place is the surroundings of a test, for a command that a user attends. Close its Servers.
type Place struct {
	*Plan
	*Profile
	Tools environ.Tools
	// Group and Tests are those that the targets name. Without targets they are nil.
	Group toolchain.Group
	Tests []string
}

// Place gives that of the request's tests, or with no target that of any test in the user's folder.
// It builds the declared actions that those need.
func (pl Planner) Place(ctx context.Context, request Request, builder *declared.Builder) (Place, error) {
	if len(request.Targets) > 0 {
		return pl.placeOfTests(ctx, request, builder)
	}
	w, p := pl.Runner.Engine.Workspace, &Plan{Request: request, Options: pl.Options, planner: pl}
	box, err := w.Sandbox()
	if err == nil {
		err = p.readTargets()
	}
	if err != nil {
		return Place{}, err
	}
	rules, tools := pl.Runner.Config.Settings(p.selector.FolderRules(w.Dir).Has), pl.Runner.Toolchain(ctx, w.Dir, w.Root)
	variants := rules.Variants()
	if rules = rules.Under(variants[0]); variants[0].Label != "" {
		pl.Runner.Engine.Tell(event.Warnf(event.LeftOut, "only %s of the %d combinations of this folder's matrix was used, with your own toolchain", variants[0].Label, len(variants)))
	}
	built := builder.Build(ctx, rules.Needs)
	if i := slices.IndexFunc(rules.Needs, func(name string) bool { return !declared.Built(built, name) }); i >= 0 {
		return Place{}, event.Errorf(event.BuildFailed, "action %s was not built", rules.Needs[i]).WithHelp("see `assay build`")
	}
	p.openServers(ctx, box.Level())
	pool, _ := p.poolFor(variants[0])
	return Place{Plan: p, Tools: tools, Profile: &Profile{Rules: rules, Env: environ.New(tools.Variables, rules, pl.Runner.Overrides), Pool: pool}}, nil
}

func (pl Planner) placeOfTests(ctx context.Context, request Request, builder *declared.Builder) (Place, error) {
	request.NoCache = true // Otherwise a plan of cached tests may not learn the sandbox's level.
	p, _, err := pl.Ready(ctx, request, builder)
	if err != nil {
		return Place{}, err
	}
	tasks := p.Tasks()
	if len(tasks) == 0 {
		err = cmp.Or(p.ErrEmpty(), error(p.NoTests()))
	} else if first, last := tasks[0].Part.Info, tasks[len(tasks)-1].Part.Info; first.ID != last.ID {
		err = event.Errorf(event.UsageInvalid, "the targets take tests of both %s and %s", first.ID, last.ID).WithHelp("name one test by its id: see `assay list`")
	}
	if err != nil {
		return Place{}, errors.Join(err, p.Servers.Close())
	}
	place := Place{Plan: p, Profile: tasks[0].Profile, Tools: tasks[0].Part.Info.Tools, Group: tasks[0].Part.Group}
	for _, t := range tasks {
		place.Tests = append(place.Tests, t.Names()...)
	}
	slices.Sort(place.Tests)
	place.Tests = slices.Compact(place.Tests)
	return place, nil
}
