package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// togetherLimit bounds the time spent finding out whether a failure comes from
// running alone.
const togetherLimit = 20 * time.Second

// suspect notes an attempt's cost, and holds it back if it is the first result
// of a test that did not pass by itself. A test that once passed alone does not
// lean on others.
func (r *run) suspect(w *work, a *attempt) bool {
	t := a.task
	if w.pkg == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	setUp := a.outcome.Duration - time.Duration(a.Results[0].Verdict.DurationMS)*time.Millisecond
	if w.spent == 0 || setUp < w.setUp {
		w.setUp = setUp
	}
	v := a.reports[0].verdict
	// A test that waited in vain for another would not wait beside it.
	if v.Failure == nil || v.Failure.Code != event.Timeout {
		w.spent += a.outcome.Duration
	}
	if a.receipt != nil || t.rules.SharedProcess || v.Status != event.Failed ||
		slices.Contains([]event.Code{event.MigrationFailed, event.ServiceFailed}, v.Failure.Code) {
		return false
	}
	if before := decodeReports(r.lasts[t.tests[0].id].Result.Report, 1); before != nil {
		if slices.ContainsFunc(before[0].hints, func(h event.Hint) bool { return h.Code == event.HintAlone }) {
			a.reports[0].hints = append(a.reports[0].hints, aloneHint(t))
		}
		return false
	}
	if len(w.misses) < 2 || r.request.Write || !t.rules.Cache {
		return false
	}
	w.suspects = append(w.suspects, a)
	return true
}

// tryTogether runs a package's misses once more in one process, as `go test`
// would, to see which suspects pass there. The verdicts stand either way.
func (r *run) tryTogether(w *work) {
	if len(w.suspects) == 0 {
		return
	}
	together := &task{profile: w.suspects[0].task.profile, group: w.group}
	for _, t := range w.misses {
		if t.profile == together.profile {
			together.tests = append(together.tests, t.tests...)
		}
	}
	passed := map[string]bool{}
	if w.spent < togetherLimit {
		ctx, cancel := context.WithTimeout(r.pending, min(2*w.spent+2*time.Second, togetherLimit))
		defer cancel()
		if x, err := r.execute(ctx, together, w.binary); err == nil {
			for _, result := range x.Results {
				passed[result.Verdict.Name] = result.Verdict.Status == event.Passed
			}
		}
	}
	for _, a := range w.suspects {
		if passed[a.task.tests[0].Name] {
			a.reports[0].hints = append(a.reports[0].hints, aloneHint(a.task))
		}
		r.deliver(a)
	}
}

// runsApart reports whether tests that `go test` would run in one process get several.
func (g *group) runsApart() bool {
	return g.pkg != nil && len(g.tasks) > 0 && max(len(g.tasks), len(g.candidates)) > 1
}
