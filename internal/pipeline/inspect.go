package pipeline

import (
	"context"
	"errors"

	"github.com/assay-build/assay/internal/event"
)

// Entry is a selected test with its last result in this checkout. Its Status is
// empty if there is none, and Cached says that the next run will reuse a result.
type Entry struct {
	event.Test
	// Seed is that of the run that gave the result.
	Seed int64
}

// inspect visits the selected tests, and returns what the plan has to tell. stale
// says why a test's stored result may not hold once its needs are built, or is "".
func (s *Session) inspect(ctx context.Context, request Request, visit func(p *plan, t *task, i int, stale string)) ([]event.Diagnostic, error) {
	p, err := s.plan(ctx, request)
	if err != nil {
		return nil, err
	}
	tally := newTally(func(event.Event) {})
	tally.diagnose(p.notices...)
	staleNeed := p.staleNeeds(ctx)
	for _, g := range p.groups {
		tally.diagnose(g.Errors...)
		for _, t := range g.tasks {
			stale := ""
			if p.reusable(t) {
				stale = staleNeed(t)
			}
			for i := range t.tests {
				if test := t.tests[i]; test.listed() || test.implicit && p.lasts[test.id].Result.Failed {
					visit(p, t, i, stale)
				}
			}
		}
	}
	_ = s.save() // It would only spare the next run some time.
	return tally.summary.Diagnostics, errors.Join(p.errNoTests(), p.close())
}

// List returns the selected tests. It builds and runs nothing. A test's output
// is included if the request is verbose.
func (s *Session) List(ctx context.Context, request Request) ([]Entry, []event.Diagnostic, error) {
	var entries []Entry
	diagnostics, err := s.inspect(ctx, request, func(p *plan, t *task, i int, stale string) {
		entry := p.entry(t, i)
		entry.Cached = entry.Cached && stale == ""
		entries = append(entries, entry)
	})
	return entries, diagnostics, err
}

func (p *plan) entry(t *task, i int) Entry {
	last := p.lasts[t.tests[i].id]
	result, reports := last.Result, decodeReports(last.Result.Report, 1)
	if p.reusable(t) && (reports == nil || last.Unfinished) {
		result, reports = t.answer.Result, t.stored[i:] // from another checkout
	} else if last.Unfinished {
		reports = []report{{verdict: event.Verdict{Name: t.tests[i].Name, Status: event.NotRun}}}
	}
	entry := Entry{Test: t.describe(i), Seed: last.Seed}
	if reports != nil {
		entry.Test = t.result(i, reports[0])
	}
	if entry.Cached, entry.Reason = p.reusable(t), t.env.secrets.Redact(t.affected); p.request.Verbose && entry.Status != event.NotRun {
		output, _ := p.cache.Read(result, entry.Name) // The verdict holds without it.
		entry.Output, entry.Reason = string(output), last.Reason
	}
	return entry
}

// Why says for each selected test why it ran, and why it will run or is cached.
func (s *Session) Why(ctx context.Context, request Request) ([]event.Explanation, []event.Diagnostic, error) {
	var explanations []event.Explanation
	diagnostics, err := s.inspect(ctx, request, func(p *plan, t *task, i int, stale string) {
		id := t.tests[i].id
		e := event.Explanation{ID: id, Cached: p.reusable(t), LastStatus: p.entry(t, i).Status, LastReason: p.lasts[id].Reason}
		if stale != "" {
			e.Cached, e.Reason = false, stale
		} else if !e.Cached {
			e.Reason = p.reason(t)
		} else if trace, ok := p.cache.Trace(t.answer); ok {
			e.Inputs = t.describeInputs(trace)
		}
		explanations = append(explanations, e)
	})
	return explanations, diagnostics, err
}
