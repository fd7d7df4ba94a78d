package pipeline

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/selection"
)

// Tests in separate processes cannot race with each other, as they can in one. So under
// the race detector a part's parallel tests also run together, as one action.

const (
	// raceReportLimit bounds what is shown of the detector's report.
	raceReportLimit = 8 << 10
	// racedFile is in the result of a run with a race, and is its only file.
	racedFile = "raced"
)

// parallelJobs returns that action, looked up, for each combination of a matrix that needs one.
// The part's own tests must have their results.
func (r *run) parallelJobs(w *work) (all []*job) {
	if !w.part.Compiled() || !w.part.Info.Options.Race || r.request.Write || r.request.Audit > 0 || r.pending.Err() != nil {
		return nil
	}
	candidates := map[string][]*plan.Task{}
	for _, t := range w.part.Candidates {
		candidates[t.Variant] = append(candidates[t.Variant], t)
	}
	for _, j := range w.jobs {
		if j.rounds > 0 {
			candidates[j.task.Variant] = append(candidates[j.task.Variant], j.task)
		}
	}
	for _, variant := range slices.Sorted(maps.Keys(candidates)) {
		if j := r.parallelJob(w, candidates[variant]); j != nil {
			all = append(all, j)
		}
	}
	return all
}

// parallelJob returns nil unless the parallel tests among some tasks had several processes.
func (r *run) parallelJob(w *work, candidates []*plan.Task) *job {
	var (
		tests     []selection.Test
		profile   *plan.Profile
		processes int
		selected  bool
		jobs      = map[*plan.Task]*job{}
	)
	for _, j := range w.jobs {
		jobs[j.task] = j
	}
	for _, t := range candidates {
		before, reports, own := len(tests), t.Stored, jobs[t] != nil
		if own {
			reports = jobs[t].reports
		}
		for i, test := range t.Tests {
			// A test that --affected left out can still race with one that it took.
			if reports == nil && !own || reports != nil && reports[i].Parallel && !reports[i].Verdict.Status.Failing() {
				tests = append(tests, test)
			}
		}
		if len(tests) == before {
			continue
		}
		if t.Piece != nil {
			if tests = tests[:before]; !slices.Contains(tests, t.Whole) {
				tests = append(tests, t.Whole)
			}
		}
		// No test gets more freedom than its own rules give it.
		if profile == nil || t.Rules.Sandbox && (!profile.Rules.Sandbox || profile.Rules.Network && !t.Rules.Network) {
			profile = t.Profile
		}
		processes, selected = processes+1, selected || own
	}
	if processes < 2 || !selected {
		return nil
	}
	slices.SortStableFunc(tests, func(a, b selection.Test) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	return w.newJob(r.plan.Together(r.pending, w.part, profile, tests))
}

// runParallel reports on the action, and runs it first if it has no result.
func (r *run) runParallel(j *job) {
	if !j.task.Reusable {
		a, err := r.attempt(j)
		if err != nil {
			r.fail(err)
			return
		}
		if r.recordParallel(a) {
			return
		}
		j.reports = a.reports
	}
	if i := slices.IndexFunc(j.reports, isFailed); i >= 0 {
		d := event.Warnf(event.FailsTogether, "%s failed beside the other parallel tests of its package, as it would under go test: %s", j.tests[i].ID, j.reports[i].Verdict.Failure.Message)
		r.tally.diagnose(d.WithHelp("only a race fails this check; to judge the tests in one process, " + j.task.RuleHelp(`process = "package"`)))
	}
}

// recordParallel reports whether the tests raced. A race that comes and goes is a flake like any other.
func (r *run) recordParallel(a *attempt) bool {
	t, raced := a.task, r.reportRace(a)
	result, now, earlier := actions.Result{Report: history.Encode(a.reports...)}, event.Passed, event.Status("")
	if raced {
		now, result.Files = event.Failed, []actions.File{{Name: racedFile}}
	}
	if stored := t.Entry.Answer; stored.Found && len(stored.Result.Files) > 0 {
		earlier = event.Failed
	} else if stored.Found {
		earlier = event.Passed
	}
	result.Failed = r.noteFlake(t, t.Part.Info.ID+":"+plan.ParallelTests, event.Verdict{Name: plan.ParallelTests, Status: now}, earlier) || raced
	r.record(a, result)
	return raced
}

// reportRace fails the run, and reports true, if parallel tests raced.
func (r *run) reportRace(a *attempt) bool {
	id, text := a.task.Part.Info.ID, a.task.Env.Secrets.Redact(a.evidence.Race)
	i := slices.IndexFunc(a.reports, func(r history.Report) bool { return r.Verdict.Failure != nil && r.Verdict.Failure.Code == event.Race })
	if text == "" && i < 0 {
		return false
	}
	d := event.Errorf(event.Race, "the parallel tests of %s race with each other", id)
	if i >= 0 {
		f := a.reports[i].Verdict.Failure
		d.Message, d.File, d.Line = d.Message+": "+f.Message, f.File, f.Line
	}
	// Both accesses come first, and are never cut.
	if created := strings.Index(text, "\nGoroutine "); created > 0 && len(text) > raceReportLimit {
		text = text[:created]
	}
	d.Message += text
	r.tally.diagnose(d.WithHelp("each passes alone; `assay test " + id + " -race` runs them together again"))
	for _, test := range a.tests {
		r.noteStanding(test.ID, true)
	}
	return true
}

// togetherLimit bounds the time spent finding out whether a failure comes from
// running alone.
const togetherLimit = 20 * time.Second

// suspect notes an attempt's cost, and holds it back if it is the first result
// of a test that did not pass by itself. A test that once passed alone does not
// lean on others.
func (r *run) suspect(a *attempt) bool {
	t, w, v, spent := a.task, a.job.work, a.reports[0].Verdict, a.processes[0].Duration
	if !w.part.Compiled() {
		return r.suspectUnit(a)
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
	if a.receipt != nil || t.Rules.SharedProcess || t.Piece != nil || v.Status != event.Failed || v.Failure.Code == event.MigrationFailed || v.Failure.Code == event.ServiceFailed {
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
		if j.task.Profile == together.Profile && j.task.Piece == nil {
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
		if passed[a.tests[0].Name] && a.task.Profile == together.Profile {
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
