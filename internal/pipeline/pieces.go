package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/secret"
)

const (
	// splitRounds bounds the tries at learning a test's subtests, whose names may differ in each run.
	splitRounds = 4
	// apartLimit keeps the names that the rest skips well within Linux's 128 KiB for one argument.
	apartLimit = 48 << 10
)

// liftPiece turns the verdict of a test that ran one subtest into that subtest's. A failure
// around it is its own too. It reports false if the test passed without that subtest.
func liftPiece(v event.Verdict, name string) (event.Verdict, bool) {
	below := slices.DeleteFunc(slices.Clone(v.Subtests), func(sub event.Verdict) bool { return !strings.HasPrefix(sub.Name+"/", name+"/") })
	lifted := v
	lifted.Name, lifted.Subtests = name, below
	if i := slices.IndexFunc(below, func(sub event.Verdict) bool { return sub.Name == name }); i >= 0 {
		own := below[i]
		lifted.Attributes, lifted.Subtests = slices.Concat(v.Attributes, own.Attributes), slices.Concat(own.Subtests, slices.Delete(below, i, i+1))
		if v.Status == event.Passed && own.Status == event.Skipped && lifted.Subtests == nil {
			lifted.Status, lifted.SkipReason = own.Status, own.SkipReason
		}
	}
	return lifted, v.Status != event.Passed || len(below) > 0
}

// redivide acts on an attempt which shows that its test has other subtests than were known.
// It reports whether it did, and the attempt then has no verdict to give.
func (r *run) redivide(a *attempt) bool {
	j, t, w := a.job, a.job.task, a.job.work
	if t.Piece == nil {
		return false
	}
	if a.gone && j.origin != nil {
		r.keepFromOrigin(a)
		return false
	}
	found := newSubtests(a.reports[0].Verdict, t)
	if !a.gone && (found == nil || j.rounds >= splitRounds) {
		return false
	}
	gone := t.Piece.Only
	if t.Part.Info.Options.Part(t.Whole.Name).Args != nil {
		gone = "" // The test's framework was told to leave it out.
	}
	r.engine.Write(func(b *actions.Batch) { r.plan.History.NoteSubtests(b, t.Scope(), t.Whole.Name, found, gone) })
	var hits, misses []*job
	more := -plan.Count(j.tests)
	if found != nil {
		for _, piece := range r.plan.Split(r.pending, t, found) {
			next := w.newJob(piece)
			if next.origin, next.rounds, more = a, j.rounds+1, more+plan.Count(piece.Tests); piece.Reusable && r.recallCoverage(w.part, &piece.Entry) {
				hits = append(hits, next)
			} else {
				misses = append(misses, next)
			}
		}
	}
	r.tally.tell(event.Counted{ID: j.tests[0].ID, More: more})
	w.mu.Lock()
	j.replaced, w.jobs, w.left = true, slices.Concat(w.jobs, hits, misses), w.left+len(misses)
	w.mu.Unlock()
	for _, hit := range hits {
		r.reuseJob(hit)
	}
	for _, miss := range misses {
		r.queue.Add(r.queued(miss))
	}
	return true
}

// keepFromOrigin gives an attempt the verdict that its subtest had beside the others, as it does not exist without them.
func (r *run) keepFromOrigin(a *attempt) {
	t, whole := a.task, a.job.origin.reports[0].Verdict
	r.engine.Write(func(b *actions.Batch) { r.plan.History.ForgetSubtests(b, t.Scope(), t.Whole.Name) })
	whole.Status, whole.Failure = event.Passed, nil
	for _, sub := range whole.Subtests {
		if strings.HasPrefix(sub.Name+"/", t.Tests[0].Name+"/") && sub.Status.Failing() {
			whole.Status, whole.Failure = event.Failed, cmp.Or(whole.Failure, sub.Failure, a.job.origin.reports[0].Verdict.Failure)
		}
	}
	a.reports[0].Verdict, _ = liftPiece(whole, t.Tests[0].Name)
	a.outputs[0], a.evidence.Unknown = a.job.origin.outputs[0], "it cannot run apart: it exists only after other subtests, or its name differs in each run"
}

// warnOfWholeFailures tells of each test that failed while its subtests shared a process, if none of its pieces did.
func (r *run) warnOfWholeFailures(w *work) {
	explained := func(origin *attempt) bool {
		return slices.ContainsFunc(w.jobs, func(j *job) bool { return j.task.Whole == origin.task.Whole && history.AnyFailing(j.reports) })
	}
	for _, j := range w.jobs {
		if a := j.origin; a != nil && j.task.Piece.Only == "" && a.hasFailure() && !explained(a) {
			first, _, _ := strings.Cut(a.reports[0].Verdict.Failure.Message, "\n")
			d := event.Warnf(event.FailsTogether, "%s failed while its subtests shared a process and a database, as under go test: %s", a.tests[0].ID, first)
			r.tally.diagnose(d.WithHelp(`each passed alone, which is what process = "subtest" asks`))
		}
	}
}

// newSubtests returns the first-level subtests that the rest of a test ran.
func newSubtests(v event.Verdict, t *plan.Task) (found []string) {
	size := len(strings.Join(t.Piece.Apart, "|"))
	for _, sub := range v.Subtests {
		name, isSpec := plan.FirstLevel(strings.TrimPrefix(sub.Name, v.Name+"/")), sub.Failure != nil && sub.Failure.Spec != nil
		if t.Piece.Only != "" || isSpec || name == "" || strings.Contains(name, secret.Redacted) || slices.Contains(t.Piece.Apart, name) || slices.Contains(found, name) {
			continue
		}
		if size += len(name) + 1; size <= apartLimit {
			found = append(found, name)
		}
	}
	return found
}
