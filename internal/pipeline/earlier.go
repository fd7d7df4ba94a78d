package pipeline

import (
	"context"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/toolchain"
)

// judge turns evidence into an attempt. If the process skipped tests whose earlier results may not hold
// after all, the whole unit runs. A test that has just failed gets no pass by that second try.
func (r *run) judge(ctx context.Context, j *job, evidence toolchain.Evidence, used servers.Used) (*attempt, error) {
	if j.task.Earlier == nil || !reachedAny(used) && r.plan.Complete(j.task, &evidence) {
		return r.newAttempt(j, j.task, evidence, used), nil
	}
	whole := *j.task
	whole.Earlier, j.task, j.crew = nil, &whole, nil
	for i := range evidence.Results {
		evidence.Results[i].Kept = false
	}
	first := r.newAttempt(j, j.task, evidence, used)
	if evidence.Observation.TimedOut {
		return first, nil
	}
	again, err := r.execute(ctx, j, j.work.program)
	if err != nil {
		return nil, err
	}
	for i, report := range first.reports {
		if !isFailed(report) {
			continue
		}
		at := slices.IndexFunc(again.reports, func(other history.Report) bool { return other.Verdict.Name == report.Verdict.Name })
		if at >= 0 && !isFailed(again.reports[at]) {
			again.reports[at], again.outputs[at] = report, first.outputs[i]
		}
	}
	return again, nil
}

// kept reports whether an earlier result answered one of the attempt's tests.
func (a *attempt) kept(i int) bool {
	return a.receipt != nil && a.receipt.Reused || i < len(a.evidence.Results) && a.evidence.Results[i].Kept
}

// executed counts those that ran.
func (a *attempt) executed() (n int) {
	for i, test := range a.tests {
		if test.Listed() && !a.kept(i) {
			n++
		}
	}
	return n
}

// usesFiles returns the file that says what each test entered, unless they can meet through a server.
func (a *attempt) usesFiles() []actions.File {
	if kind := a.kind(); !a.evidence.Apart || kind == "db" || kind == "http" {
		return nil
	}
	return []actions.File{plan.UsesFile(a.evidence)}
}
