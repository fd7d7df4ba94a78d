package plan

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/declared"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/selection"
)

// unknownTime is assumed of a test that has never run.
const unknownTime = 100 * time.Millisecond

// Ready plans a run of tests. It builds the declared actions that they need, and meets
// the cluster's workers, if there are any.
func (pl Planner) Ready(ctx context.Context, request Request, builder *declared.Builder) (p *Plan, built []event.Action, err error) {
	if len(pl.Runner.Config.Actions) == 0 || request.CheckOnly {
		p, err = pl.Plan(ctx, request)
	} else {
		p, built, err = pl.planBuilt(ctx, request, builder)
	}
	if err != nil {
		return nil, built, err
	}
	if c := pl.Runner.Engine.Cluster; c != nil {
		p.meetWorkers(ctx, c)
		if fault := c.Fault(); fault != nil && fault.Severity == event.Error {
			err = *fault
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, built, errors.Join(err, p.Servers.Close())
		}
	}
	return p, built, nil
}

func (pl Planner) planBuilt(ctx context.Context, request Request, builder *declared.Builder) (*Plan, []event.Action, error) {
	// What is stale may make a test look unaffected, or of another kind.
	wide := request
	wide.Affected, wide.Kind, wide.Audit = "", "", 0
	p, err := pl.Plan(ctx, wide)
	if err != nil {
		return nil, nil, err
	}
	built := builder.Build(ctx, p.needs())
	if ctx.Err() != nil || request.narrowed() || slices.ContainsFunc(built, func(a event.Action) bool { return !a.Cached || a.Restored }) {
		_ = p.Servers.Close() // It has started no server.
		if err = ctx.Err(); err == nil {
			p, err = pl.Plan(ctx, request)
		}
		if err != nil {
			return nil, built, err
		}
	}
	for _, t := range p.Tasks() {
		if i := slices.IndexFunc(t.Rules.Needs, func(name string) bool { return !declared.Built(built, name) }); i >= 0 {
			t.Held, t.Reusable = &event.Verdict{Status: event.NotRun, Failure: &event.Failure{Code: event.BuildFailed, Message: "action " + t.Rules.Needs[i] + " was not built"}}, false
		}
	}
	return p, built, nil
}

// needs lists the actions that the selected tests need.
func (p *Plan) needs() (names []string) {
	for _, part := range p.Parts {
		for _, t := range part.Tasks {
			names = append(names, t.Rules.Needs...)
		}
		if !part.Compiled() && part.Errors != nil {
			// Its tests may be unknown for want of an output.
			names = append(names, p.planner.Runner.Config.Settings(p.selector.ProjectRules(part.Info.File).Has).Needs...)
		}
	}
	return names
}

// fetch takes the cluster's results for the misses. Their traces then serve --affected too.
func (p *Plan) fetch(ctx context.Context) {
	if e := p.planner.Runner.Engine; e.Cluster != nil && p.Request.Audit == 0 {
		p.durations = map[string]time.Duration{}
		if e.Fetch(ctx, p.entries(func(part *Part, t *Task) bool { return len(part.Errors) == 0 && (t == nil || p.mayFetch(t)) })...) {
			p.readAnswers()
		}
	}
}

// mayFetch readies a task's entry for the cluster's results. It reports false for one that
// failed here last, and left no trace to mask a pass with.
func (p *Plan) mayFetch(t *Task) bool {
	t.Entry.Accept = func(result *actions.Result) bool {
		reports := t.decode(result.Report)
		if reports == nil || history.AnyFailing(reports) {
			return false
		}
		for i, r := range reports {
			reports[i].Remote, p.durations[t.Part.Info.ID+":"+r.Verdict.Name] = true, duration(r)
		}
		result.Report = history.Encode(reports...)
		return true
	}
	return !p.failedLast(t) || !slices.ContainsFunc(t.Tests, func(test selection.Test) bool {
		last := p.History.Lasts[test.ID]
		return last.Result.Failed && !t.Entry.Answer.Traces(last)
	})
}

func duration(r history.Report) time.Duration {
	return time.Duration(r.Verdict.DurationMS+1) * time.Millisecond
}

// ExpectedTime takes a task's last duration in this checkout, or else in the cluster.
func (p *Plan) ExpectedTime(t *Task) (total time.Duration) {
	for _, test := range t.Tests {
		if r, ok := p.History.Report(test.ID); ok {
			total += duration(r)
		} else {
			total += cmp.Or(p.durations[test.ID], unknownTime)
		}
	}
	return total
}

// travels reports whether a task's rules let it run on another machine. One
// that leaves the sandbox or its network is there to use this machine's servers.
func (p *Plan) travels(t *Task) bool {
	part := t.Part
	return part.Compiled() && len(part.Errors) == 0 && part.Info.Workspace == p.selector.Root && t.Rules.Sandbox && !t.Rules.Network && len(t.Rules.Needs) == 0
}

// MayRepeat reports whether a pass that a worker cached for another run could answer for a task.
// Such a pass has no age, and comes with no trace that a failure here could mask.
func (p *Plan) MayRepeat(t *Task) bool {
	return p.planner.Runner.Engine.Cluster.Repeats() && t.OnWorker != nil && !t.Entry.Fresh && t.Rules.MaxAge == 0 &&
		!t.Entry.Answer.Found && !t.OnWorker.Entry.Answer.Found && !p.failedLast(t)
}

// Seed gives the run's. It is in each test's variables, so it follows the source where batches are to repeat.
func (p *Plan) Seed() int64 {
	const limit = 100_000
	var sources []string
	for _, part := range p.Parts {
		if i := slices.IndexFunc(part.Tasks, p.MayRepeat); i >= 0 {
			sources = append(sources, part.Tasks[i].Entry.State.Snapshot().String())
		}
	}
	if sum := cas.Join(sources...); sources != nil {
		return int64(binary.BigEndian.Uint32(sum[:]) % limit)
	}
	return *cmp.Or(p.Request.Seed, p.Options.Seed, new(rand.Int64N(limit)))
}

// meetWorkers asks what the workers are, if a test needs one, and gives each task that
// can travel its form there. A watch stays on this machine, where a few tests end
// sooner, and so does an audit of its store.
func (p *Plan) meetWorkers(ctx context.Context, c *cluster.Cluster) {
	travelling := slices.DeleteFunc(p.Tasks(), func(t *Task) bool { return !p.travels(t) })
	misses := slices.DeleteFunc(slices.Clone(travelling), func(t *Task) bool { return t.Reusable })
	if r := p.Request; !c.Executes() || r.Write || r.Series != nil || r.Audit > 0 || len(misses) == 0 {
		return
	}
	p.migration.SendTo(c)
	var met bool
	if p.Worker, met = c.Meet(ctx, p.Level); met && p.Worker != p.machine() {
		p.rekey(ctx, misses)
	} else if met {
		// With coverage a hit can still turn out a miss.
		for _, t := range travelling {
			t.OnWorker = t
		}
	}
}

// rekey looks the misses up under a worker's keys. Those that miss there too
// keep their own, in case they end up running here.
func (p *Plan) rekey(ctx context.Context, misses []*Task) {
	e, profiles, settings := p.planner.Runner.Engine, map[*Profile]*Profile{}, map[*Part]map[*Profile]*actions.Settings{}
	var all, fetchable []*engine.Entry
	for _, t := range misses {
		if profiles[t.Profile] == nil {
			profiles[t.Profile] = t.on(p.Worker, p.Servers.Key(t.Rules), p.Request.Args)
		}
		if settings[t.Part] == nil {
			settings[t.Part] = map[*Profile]*actions.Settings{}
		}
		there := *t
		t.OnWorker, there.Profile = &there, profiles[t.Profile]
		_ = p.key(&there, settings[t.Part]) // A compiled program can always start.
		all, there.Entry.Fresh = append(all, &there.Entry), t.Entry.Fresh
	}
	e.LookUp(all...)
	for _, t := range misses {
		if p.mayFetch(t.OnWorker) {
			fetchable = append(fetchable, &t.OnWorker.Entry)
		}
	}
	e.Fetch(ctx, fetchable...)
	for _, t := range misses {
		there := t.OnWorker
		p.readAnswer(there)
		_, lost := e.Workspace.Cache.Read(there.Entry.Answer.Result, history.CoverageFile)
		// A failure here masks a pass there.
		if here := t.Entry.Answer; there.Reusable && (!here.Found || !here.Result.Failed) && (lost == nil || !t.Part.Info.Options.Cover) {
			*t = *there
		}
	}
	p.readAnswers()
}
