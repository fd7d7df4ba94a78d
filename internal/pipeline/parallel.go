package pipeline

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
)

// Tests in separate processes cannot race with each other, as they can under
// `go test -race`. So a package's parallel tests also run together, as one action.

// raceHeadline starts a report of the race detector, and raceReportLimit bounds what is shown of one.
const (
	raceHeadline    = "WARNING: DATA RACE"
	raceReportLimit = 8 << 10
)

// parallelTask returns that action, looked up, or nil if a package needs none.
// The package's own tests must have their results.
func (r *run) parallelTask(w *work) *task {
	if w.pkg == nil || !w.Options.Race() || r.request.Write || r.request.audit > 0 || r.pending.Err() != nil {
		return nil
	}
	together, processes, selected := &task{group: w.group, parallel: true}, 0, false
	for _, t := range w.candidates {
		before, own := len(together.tests), slices.Contains(w.tasks, t)
		for i, test := range t.tests {
			// A test that --affected left out can still race with one that it took.
			if reports := t.reports(); reports == nil && !own || reports != nil && reports[i].parallel && !failing(reports[i].verdict.Status) {
				together.tests = append(together.tests, test)
			}
		}
		if len(together.tests) == before {
			continue
		}
		// No test gets more freedom than its own rules give it.
		if together.profile == nil || t.rules.Sandbox && (!together.rules.Sandbox || together.rules.Network && !t.rules.Network) {
			together.profile = t.profile
		}
		processes, selected = processes+1, selected || own
	}
	if processes < 2 || !selected {
		return nil
	}
	together.state = state{w.code, r.look, together.env}
	together.action = actions.Action{Name: "parallel tests " + w.ID + " " + strings.Join(together.names(), " "), Settings: together.settings()}
	answers, _ := r.cache.Lookup([]actions.Query{{Action: together.action, State: together.state}}) // The plan has told of the store.
	if together.answer = answers[0]; together.answer.Found && !together.answer.Result.Failed && r.bypass(together) == "" {
		together.stored = together.decode(together.answer.Result.Report)
	}
	return together
}

// runParallel reports on the action, and runs it first if it has no result.
func (r *run) runParallel(w *work, t *task) {
	reports := t.stored
	if reports == nil {
		a, err := r.attempt(w, t)
		if err != nil {
			r.fail(err)
			return
		}
		reports = a.reports
		r.recorder.add(a.execution, actions.Result{Failed: r.reportRace(a), Report: encodeReports(reports...)})
	}
	if i := slices.IndexFunc(reports, func(rep report) bool { return rep.verdict.Status == event.Failed }); i >= 0 && !t.raced {
		d := event.Warnf(event.FailsTogether, "%s failed beside the other parallel tests of its package, as it would under go test: %s", t.tests[i].id, reports[i].verdict.Failure.Message)
		r.diagnose(d.WithHelp("only a race fails this check; to judge the tests in one process, " + ruleHelp(t, `process = "package"`)))
	}
}

// reportRace fails the run, and reports true, if parallel tests raced.
func (r *run) reportRace(a *attempt) bool {
	t := a.task
	_, text, found := strings.Cut(strings.Join(a.outputs, ""), raceHeadline)
	i := slices.IndexFunc(a.reports, func(rep report) bool { return rep.verdict.Failure != nil && rep.verdict.Failure.Code == event.Race })
	if t.raced = found || i >= 0; !t.raced {
		return false
	}
	d := event.Errorf(event.Race, "the parallel tests of %s race with each other", t.group.ID)
	if i >= 0 {
		f := a.reports[i].verdict.Failure
		d.Message, d.File, d.Line = d.Message+": "+f.Message, f.File, f.Line
	}
	text, _, _ = strings.Cut(text, "\n==================")
	d.Message += strings.ToValidUTF8(text[:min(len(text), raceReportLimit)], "")
	r.diagnose(d.WithHelp("each passes alone; `assay test " + t.group.ID + " -race` runs them together again"))
	for _, test := range t.tests {
		r.noteStanding(test.id, true)
	}
	return true
}
