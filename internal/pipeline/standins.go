package pipeline

import (
	"slices"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
)

// quickFailure bounds the time that a failure is worth to see whether the sandbox's stand-ins caused it.
const quickFailure = 2 * time.Second

// attempt turns to this machine's own users and hosts where their stand-ins may have made a test skip or fail.
func (r *run) attempt(j *job) (*attempt, error) {
	first, err := r.attemptOnce(j)
	if err != nil || !first.mayMissMachine() {
		return first, err
	}
	j.seesMachine = true
	second, err := r.attemptOnce(j)
	if j.seesMachine = false; err != nil || !first.hasFailure() || second.hasFailure() {
		return second, err
	}
	// A flaky test must not pass for having had a second try.
	if third, err := r.attemptOnce(j); err != nil || !third.hasFailure() {
		return first, err
	}
	r.tally.notice(event.Warnf(event.NeedsMachine, "failed with the sandbox's own users and hosts, and passed with this machine's").
		WithHelp("to show it this machine's from the start, "+j.task.RuleHelp("network = true")), j.tests[0].ID)
	return second, nil
}

func (a *attempt) mayMissMachine() bool {
	own := a.processes[0]
	return own.StoodIn && !a.tooSlowToRetry() && slices.ContainsFunc(a.reports, func(r history.Report) bool { return !whollyPassed(r.Verdict) })
}

func (a *attempt) tooSlowToRetry() bool {
	return a.hasFailure() && a.processes[0].Duration > quickFailure
}
