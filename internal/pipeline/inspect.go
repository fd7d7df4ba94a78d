package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/assay-build/assay/internal/declared"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/toolchain"
)

// Entry is a selected test with its last result in this checkout. Its Status is
// empty if there is none, and Cached says that the next run will reuse a result.
type Entry struct {
	event.Test
	// Seed is that of the run that gave the result.
	Seed int64
	// Cases are the parts of it that can be targets, if they were asked for.
	Cases []toolchain.Case
}

// inspect visits the selected tests, and returns what the plan has to tell. stale
// says why a test's stored result may not hold once its needs are built, or is "".
// remote says to ask the cluster too, as a run would.
func (s *Session) inspect(ctx context.Context, request Request, remote bool, visit func(p *plan.Plan, t *plan.Task, i int, stale string)) ([]event.Diagnostic, error) {
	tally := newTally(func(event.Event) {})
	planner, err := s.begin(request, tally.diagnose)
	if err != nil {
		return nil, err
	}
	if e := planner.Runner.Engine; remote {
		if e.Cluster, err = s.openCluster(ctx, planner.Runner.Config.Remote, request.Remote, tally.diagnose); err != nil {
			return nil, err
		}
		defer e.Cluster.Close()
	}
	p, err := planner.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	tally.diagnose(p.Notices...)
	needs := declared.Builder{Runner: planner.Runner}
	for _, part := range p.Parts {
		tally.diagnose(part.Errors...)
		for _, t := range part.Tasks {
			stale := ""
			if t.Reusable || t.Earlier != nil {
				stale = needs.WhyStale(ctx, t.Rules.Needs)
			}
			for i, test := range t.Tests {
				if test.Listed() || test.Implicit && p.History.Lasts[test.ID].Result.Failed {
					visit(p, t, i, stale)
				}
			}
		}
	}
	_ = s.toolchains.Save() // It would only spare the next run some time.
	return tally.diagnostics(), errors.Join(p.ErrEmpty(), p.Servers.Close())
}

// List returns the selected tests. It builds and runs nothing. A test's output
// is included if the request is verbose.
func (s *Session) List(ctx context.Context, request Request) (entries []Entry, diagnostics []event.Diagnostic, err error) {
	diagnostics, err = s.inspect(ctx, request, request.Affected != "", func(p *plan.Plan, t *plan.Task, i int, stale string) {
		entry := s.entry(p, t, i)
		if entry.Cached = entry.Cached && stale == ""; request.Cases && t.Piece == nil && t.Part.Compiled() {
			entry.Cases = t.Part.Group.Code().Cases(entry.Name)
		}
		entries = append(entries, entry)
	})
	return entries, diagnostics, err
}

func (s *Session) entry(p *plan.Plan, t *plan.Task, i int) Entry {
	test := t.Tests[i]
	last := p.History.Lasts[test.ID]
	result, entry := last.Result, Entry{Test: t.Describe(test), Seed: last.Seed}
	switch report, ran := p.History.Report(test.ID); {
	case t.Reusable && (!ran || last.Unfinished):
		result, entry.Test = t.Entry.Answer.Result, t.Result(test, t.Stored[i]) // from another checkout
	case last.Unfinished:
		entry.Status = event.NotRun
		if p.Request.Verbose {
			output, _ := s.Workspace.Cache.Read(result, history.StoppedFile) // Most have none.
			entry.Output = string(output)
		}
	case ran:
		entry.Test = t.Result(test, report)
	}
	if entry.Cached, entry.Reason = t.Reusable || t.Keeps(test.Name), t.Env.Secrets.Redact(t.Affected); p.Request.Verbose && entry.Status != event.NotRun {
		output, _ := s.Workspace.Cache.Read(result, entry.Name) // The verdict holds without it.
		entry.Output, entry.Reason = string(output), last.Reason
	}
	return entry
}

// Flakes returns the selected tests that have both passed and failed on the same inputs, the most often failed first.
func (s *Session) Flakes(ctx context.Context, request Request) (flakes []event.Flake, diagnostics []event.Diagnostic, err error) {
	flakes = []event.Flake{}
	diagnostics, err = s.inspect(ctx, request, false, func(p *plan.Plan, t *plan.Task, i int, _ string) {
		if f, ok := p.History.Flake(t.Scope(), t.Tests[i].Name); ok {
			flakes = append(flakes, event.Flake{ID: t.Tests[i].ID, Passes: f.Passes, Failures: f.Failures, PassesOwed: f.Owed, Quarantined: t.Quarantined()})
		}
	})
	slices.SortStableFunc(flakes, func(a, b event.Flake) int { return b.Failures - a.Failures })
	return flakes, diagnostics, err
}

// Why says for each selected test why it ran, and why it will run or is cached.
func (s *Session) Why(ctx context.Context, request Request) (explanations []event.Explanation, diagnostics []event.Diagnostic, err error) {
	diagnostics, err = s.inspect(ctx, request, true, func(p *plan.Plan, t *plan.Task, i int, stale string) {
		id := t.Tests[i].ID
		e := event.Explanation{ID: id, Cached: (t.Reusable || t.Keeps(t.Tests[i].Name)) && stale == "", Reason: stale, LastStatus: s.entry(p, t, i).Status, LastReason: p.History.Lasts[id].Reason}
		if e.Cached {
			e.Inputs = p.Inputs(t)
		} else if stale == "" {
			e.Reason = p.Miss(t).Reason
		}
		explanations = append(explanations, e)
	})
	return explanations, diagnostics, err
}
