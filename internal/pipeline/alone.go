package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/plan"
)

// unitsTogetherLimit bounds the time spent finding out whether units fail for running alone.
const unitsTogetherLimit = time.Minute

// suspectUnit is suspect for a unit whose runner would share a process among files. It holds one back only
// in a checkout where none of those has run before, so that a new test's failure never waits.
func (r *run) suspectUnit(a *attempt) bool {
	t := a.task
	if c := t.Company(); c.Company == nil || !c.Shares || t.Rules.SharedProcess || !a.hasFailure() || a.processes[0].TimedOut {
		return false
	}
	for i, test := range a.tests {
		before, _ := r.plan.History.Report(test.ID)
		if isFailed(a.reports[i]) && slices.ContainsFunc(before.Hints, func(h event.Hint) bool { return h.Code == event.HintAlone }) {
			a.hintUnitAlone(i)
		}
	}
	peers := r.company(t)
	if len(peers) < 2 || r.request.Write || !t.Rules.Cache || slices.ContainsFunc(peers, func(peer *plan.Task) bool {
		_, ran := r.plan.History.Report(peer.Tests[0].ID)
		return ran
	}) {
		return false
	}
	r.crews.mu.Lock()
	defer r.crews.mu.Unlock()
	r.crews.suspects = append(r.crews.suspects, a)
	return true
}

func (r *run) company(t *plan.Task) []*plan.Task {
	return slices.DeleteFunc(r.plan.Tasks(), func(other *plan.Task) bool { return other.Company() != t.Company() || r.suites.Held[other] != nil })
}

// tryUnitsTogether runs the suspects' companies once more, each in one process. The verdicts stand either way.
func (r *run) tryUnitsTogether() {
	ctx, cancel := context.WithTimeout(r.pending, unitsTogetherLimit)
	defer cancel()
	tried, quick := map[plan.Company]*crew{}, time.Since(r.plan.Made) < unitsTogetherLimit
	for _, a := range r.crews.suspects {
		company := a.task.Company()
		if tried[company] == nil {
			tried[company] = &crew{tasks: r.company(a.task)}
		}
		j := a.job.work.newJob(a.task)
		if j.crew = tried[company]; quick && ctx.Err() == nil {
			if together, err := r.executeInCrew(ctx, j); err == nil && together != nil {
				passed := together.passed()
				for i, report := range a.reports {
					if isFailed(report) && passed[report.Verdict.Name] {
						a.hintUnitAlone(i)
					}
				}
			}
		}
		r.deliver(a)
	}
}

func (a *attempt) hintUnitAlone(i int) {
	a.reports[i].Hints = append(a.reports[i].Hints, event.Hint{
		Code: event.HintAlone, Message: "it passed when the project's test files shared one process, so it leans on another file or is flaky",
		Help: `add a [[test.rule]] with process = "package" to ` + config.Name,
	})
}
