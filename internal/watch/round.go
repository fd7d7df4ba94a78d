package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/series"
)

// repeatedWithin is how soon a second change to the same files counts as part
// of a stream of writes.
const repeatedWithin = 250 * time.Millisecond

// rounds turns runs into answers. One round is played at a time.
type rounds struct {
	session  *pipeline.Session
	request  pipeline.Request
	listener Listener

	// verdicts is nil until the first answer.
	verdicts map[string]event.Status
	broken   bool
	// problems holds the errors of the last answer.
	problems []string
	// executed says that a test has run since the last answer.
	executed bool
	// idle holds the changes of the last answer, if that was that nothing reran.
	idle     []string
	lastIdle time.Time
}

// cause is why a round is played.
type cause struct {
	changed []string
	since   time.Time
	// guessed says that perhaps nothing changed, so that only news is answered.
	guessed bool
	notices []event.Diagnostic
}

// play runs the selection and answers, then vets it if it has not yet.
func (r *rounds) play(ctx context.Context, c cause, answered func()) {
	request, changed, since := r.request, c.changed, c.since
	// While there are errors, only the whole check can say that they are fixed.
	request.Early = r.verdicts != nil && !r.broken
	summary := r.session.Test(ctx, request, r.listener.Event)
	if r.executed = r.executed || summary.Counts.Executed > 0; ctx.Err() != nil {
		r.listener.Cancelled()
		return
	}
	summary.Watch = &event.Watch{Event: r.classify(summary), Changed: changed}
	if summary.Counts.Executed > 0 {
		summary.Diagnostics = append(summary.Diagnostics, c.notices...)
	}
	known := r.problems
	r.problems = problemsOf(summary.Diagnostics)
	same := summary.Watch.Event == event.NothingToRerun || r.broken && summary.Counts.Executed == 0 && slices.Equal(known, r.problems)
	// A log that is written inside the workspace, even this report's own, would
	// otherwise be answered without end.
	idle := summary.Watch.Event == event.NothingToRerun && !slices.ContainsFunc(changed, series.IsSource)
	if c.guessed && same || idle && slices.Equal(changed, r.idle) && time.Since(r.lastIdle) < repeatedWithin {
		r.listener.Cancelled()
	} else {
		r.listener.Answer(summary, time.Since(since))
	}
	if r.idle = nil; idle && !c.guessed {
		r.idle, r.lastIdle = changed, time.Now()
	}
	answered()
	if r.broken {
		return
	}
	if problems := r.session.Vet(ctx, request); len(problems) > 0 && ctx.Err() == nil {
		summary.Watch, summary.Diagnostics, r.broken = &event.Watch{Event: event.Broke, Changed: changed}, problems, true
		r.problems = problemsOf(problems)
		summary.Counts.Executed = 0 // They have been answered for.
		r.listener.Answer(summary, time.Since(since))
	}
}

func problemsOf(diagnostics []event.Diagnostic) []string {
	var problems []string
	for _, d := range event.Errors(diagnostics) {
		problems = append(problems, fmt.Sprint(d.File, d.Line, d.Column, d.Message))
	}
	slices.Sort(problems)
	return problems
}

// classify compares a run with the last that was answered.
func (r *rounds) classify(summary event.Summary) event.WatchEvent {
	first, wasBroken := r.verdicts == nil, r.broken
	r.broken = slices.ContainsFunc(summary.Diagnostics, func(d event.Diagnostic) bool { return d.IsError() && d.Code != event.NotStarted })
	if r.broken {
		return event.Broke // The next good save answers for all since the last.
	}
	verdicts := map[string]event.Status{}
	for _, test := range summary.Tests {
		verdicts[test.ID] = test.Status
	}
	reached := first || r.executed || !maps.Equal(verdicts, r.verdicts)
	r.verdicts, r.executed = verdicts, false
	switch {
	case reached:
		return event.Ran
	case wasBroken:
		return event.ErrorsFixed
	}
	return event.NothingToRerun
}
