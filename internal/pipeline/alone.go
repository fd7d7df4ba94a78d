package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/plan"
)

// togetherLimit bounds the time spent finding out whether a failure comes from
// running alone.
const togetherLimit = 20 * time.Second

// suspect notes an attempt's cost, and holds it back if it is the first result
// of a test that did not pass by itself. A test that once passed alone does not
// lean on others.
func (r *run) suspect(a *attempt) bool {
	t, w, v, spent := a.task, a.job.work, a.reports[0].Verdict, a.processes[0].Duration
	if !w.part.Compiled() {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if setUp := spent - time.Duration(a.evidence.Results[0].Verdict.DurationMS)*time.Millisecond; w.spent == 0 || setUp < w.setUp {
		w.setUp = setUp
	}
	// A test that waited in vain for another would not wait beside it.
	if v.Failure == nil || v.Failure.Code != event.Timeout {
		w.spent += spent
	}
	if a.receipt != nil || t.Rules.SharedProcess || v.Status != event.Failed || v.Failure.Code == event.MigrationFailed || v.Failure.Code == event.ServiceFailed {
		return false
	}
	if before, ok := r.plan.History.Report(a.tests[0].ID); ok {
		if slices.ContainsFunc(before.Hints, func(h event.Hint) bool { return h.Code == event.HintAlone }) {
			a.hintAlone()
		}
		return false
	}
	if len(w.misses) < 2 || r.request.Write || !t.Rules.Cache {
		return false
	}
	w.suspects = append(w.suspects, a)
	return true
}

// trySuspectsTogether runs a part's misses once more in one process, as their language's
// own command would, to see which suspects pass there. The verdicts stand either way.
func (r *run) trySuspectsTogether(w *work) {
	if len(w.suspects) == 0 {
		return
	}
	together := &plan.Task{Profile: w.suspects[0].task.Profile, Part: w.part, Together: true}
	for _, j := range w.misses {
		if j.task.Profile == together.Profile {
			together.Tests = append(together.Tests, j.tests...)
		}
	}
	var passed map[string]bool
	if w.spent < togetherLimit {
		ctx, cancel := context.WithTimeout(r.pending, min(2*w.spent+2*time.Second, togetherLimit))
		defer cancel()
		if a, err := r.execute(ctx, w.newJob(together), w.program); err == nil {
			passed = a.passed()
		}
	}
	for _, a := range w.suspects {
		if passed[a.tests[0].Name] {
			a.hintAlone()
		}
		r.deliver(a)
	}
}

func (a *attempt) hintAlone() {
	a.reports[0].Hints = append(a.reports[0].Hints, event.Hint{
		Code: event.HintAlone, Message: "it passed when the package's tests shared one process, so it leans on another test or is flaky",
		Help: a.task.RuleHelp(`process = "package"`),
	})
}
