package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/servers"
)

// reuse reports a part's cached verdicts. Its check must have passed.
func (r *run) reuse(w *work) {
	if w.part.Compiled() && w.checked {
		r.engine.Write(func(b *actions.Batch) { b.Reuse(w.part.Check.Answer) })
	}
	for _, j := range w.hits {
		r.reuseJob(j)
	}
	for _, j := range w.together {
		r.runParallel(j)
	}
	w.hits, w.together = nil, nil
}

func (r *run) reuseJob(j *job) {
	r.engine.Write(func(b *actions.Batch) { b.Reuse(j.task.Entry.Answer) })
	t, stored, partial := j.task, j.task.Entry.Answer.Result, j.task.Partial()
	for i, report := range j.reports {
		test := t.Result(j.tests[i], report)
		if test.Cached = true; r.request.Verbose || test.Status != event.Passed {
			output, _ := r.workspace.Cache.Read(stored, test.Name) // The verdict holds without it.
			test.Output = string(output)
		}
		r.tally.finish(j.tests[i], test, false)
		if r.noteWithheld(t, j.tests[i], report); partial {
			continue
		}
		result := actions.Result{Failed: test.Status.Failing(), Report: history.Encode(report)}
		if r.noteStanding(test.ID, result.Failed); !r.plan.History.Lasts[test.ID].Shows(result, t.Entry.Action.Settings) {
			if file := slices.IndexFunc(stored.Files, func(f actions.File) bool { return f.Name == test.Name }); file >= 0 {
				result.Files = stored.Files[file : file+1]
			}
			r.setLast(t, j.tests, i, actions.Last{Result: result})
		}
	}

}

// deliver reports and records an attempt.
func (r *run) deliver(a *attempt) {
	t, miss := a.task, r.plan.Miss(a.task)
	reason := miss.Reason
	r.tally.missed(a.executed(), miss.Causes)
	result := actions.Result{Failed: r.noteFlakes(a) || history.AnyFailing(a.reports), Report: history.Encode(a.reports...), Files: a.usesFiles()}
	a.job.reports = a.reports
	for i, report := range a.reports {
		test := t.Result(a.tests[i], report)
		ranFor := reason
		if test.Cached = a.kept(i); test.Cached {
			ranFor = r.plan.History.Lasts[test.ID].Reason
		} else {
			test.Reason = reason
		}
		if r.request.Verbose || test.Status != event.Passed {
			test.Output = a.outputs[i]
		}
		if neverStarted(test.Verdict) {
			r.tally.notice(event.Errorf(event.NotStarted, "never started, though its process ended without an error").
				WithHelp("if TestMain is meant to leave it out, "+t.RuleHelp("may_not_start = true")), test.ID)
		}
		if r.tally.finish(a.tests[i], test, !test.Cached && test.Status != event.NotRun); t.Audited {
			r.compareWithCached(t, a.tests[i], test.Status)
		}
		r.noteWithheld(t, a.tests[i], report)
		output := actions.File{Name: test.Name, Data: []byte(a.outputs[i])}
		// That some subtests pass says nothing of the whole test.
		if result.Files = append(result.Files, output); test.Status.Failing() || !t.Partial() {
			last := actions.Result{Failed: test.Status.Failing(), Report: history.Encode(report), Files: []actions.File{output}}
			r.noteStanding(test.ID, last.Failed)
			r.setLast(t, a.tests, i, actions.Last{Result: last, Reason: ranFor, Seed: r.seed})
		}
	}
	if t.Part.Info.Options.Cover && t.Part.Compiled() {
		r.tally.cover(a.evidence.Coverage)
		result.Files = append(result.Files, actions.File{Name: history.CoverageFile, Data: a.evidence.Coverage})
	}
	for path, data := range a.evidence.Products {
		if err := os.WriteFile(path, data, 0o666); err != nil {
			r.tally.diagnose(event.Errorf(event.ReportUnwritable, "cannot write to %s: %v", filepath.Dir(path), errors.Unwrap(err)))
		}
	}
	if r.noticeConduct(a); !r.request.Write {
		r.record(a, result)
	}
}

// record hands an attempt's result to the engine.
func (r *run) record(a *attempt, result actions.Result) {
	run, id := a.engineRun(), a.tests[0].ID
	result.Failed = result.Failed || !a.task.Rules.Cache
	run.Result, run.Decided = result, func(why string) {
		if why != "" && !result.Failed {
			r.tally.notice(event.Warnf(event.NotCached, "not cached, because %s", why), id)
		}
		r.request.Series.NoteRun(run.Entry.Answer.Key(), result)
	}
	r.engine.Record(run)
}

// setLast records the result of one of a task's tests. Of an open unit, only a run of all
// its tests says which there are, or that the file as a whole is well.
func (r *run) setLast(t *plan.Task, tests []selection.Test, i int, last actions.Last) {
	if t.Part.Info.Open && i == 0 {
		if t.Narrowed() && !last.Result.Failed {
			return
		}
		last.Result.Files = append(slices.Clip(last.Result.Files), history.ListingFile(tests[1:]))
	}
	r.engine.Write(func(b *actions.Batch) { b.SetLast(r.workspace.Root, tests[i].ID, last, t.Entry.Action.Settings) })
}

// markUnfinished lets --failed find tests that a run did not get to, even if it is killed.
func (r *run) markUnfinished(j *job) {
	t, tests := j.task, j.tests
	if t.Partial() || t.Together || t.Narrowed() {
		return
	} else if t.Part.Info.Open {
		tests = tests[:1] // The file stands for them all.
	}
	r.engine.Write(func(b *actions.Batch) {
		for i, test := range tests {
			last := r.plan.History.Lasts[test.ID]
			files := slices.DeleteFunc(slices.Clone(last.Result.Files), func(f actions.File) bool { return f.Name == history.StoppedFile })
			if i < len(j.stopped) {
				files = append(files, actions.File{Name: history.StoppedFile, Data: []byte(j.stopped[i])})
			}
			if !last.Unfinished || i < len(j.stopped) || len(files) != len(last.Result.Files) {
				last.Unfinished, last.Result.Files = true, files
				b.SetLast(r.workspace.Root, test.ID, last, nil)
			}
		}
	})
}

func (r *run) noteStanding(id string, failed bool) {
	r.engine.Write(func(b *actions.Batch) { r.plan.History.NoteStanding(b, id, failed) })
}

// noteFlakes updates the passes that an attempt's tests owe, and reports whether any still does.
func (r *run) noteFlakes(a *attempt) (owing bool) {
	t := a.task
	if !t.Rules.Cache || r.request.Write {
		return false
	}
	// The stored result is one for the same inputs.
	earlier := map[string]event.Status{}
	for _, report := range t.Stored {
		earlier[report.Verdict.Name] = report.Verdict.Status
	}
	for i, report := range a.reports {
		if a.evidence.Results[i].Mixed {
			earlier[report.Verdict.Name] = event.Passed
		}
		owing = r.noteFlake(t, a.tests[i].ID, report.Verdict, earlier[report.Verdict.Name]) || owing
	}
	return owing
}

// noteFlake takes a verdict with the earlier one on the same inputs, and reports whether passes are owed.
func (r *run) noteFlake(t *plan.Task, id string, v event.Verdict, earlier event.Status) bool {
	h, path, owed := r.plan.History, t.Scope(), 0
	r.engine.Write(func(b *actions.Batch) { owed = h.NoteVerdict(b, path, v, earlier, t.Partial()) })
	if owed > 0 && h.PassesOwed(path, v.Name) == 0 {
		d := event.Warnf(event.KnownFlake, "has both failed and passed on the same inputs")
		r.tally.notice(d.WithHelp(fmt.Sprintf("it is not cached until it has passed %d times in a row", history.TrustedAfter)), id)
	}
	return owed > 0
}

// noteWithheld remembers the variables that a test asked for in vain.
func (r *run) noteWithheld(t *plan.Task, test selection.Test, report history.Report) {
	if len(report.Variables) == 0 || test.Unselected {
		return
	}
	for _, name := range t.Env.Withheld(report.Variables) {
		// What the user gave a value, or a test's own database replaces, is no surprise.
		if !t.Env.Spelled(name) && (!servers.Sets(name) || !t.Pool.OffersDatabase(t.Rules)) {
			r.tally.withhold(name, test.ID)
		}
	}
}
