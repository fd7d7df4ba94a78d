// Package output turns what a Go test binary printed, and how it ended, into a
// verdict for each selected test. The binary must run with -test.v=test2json,
// so that the testing package starts its own lines with Marker: no other text
// can pass a test. Other text only ever explains a failure or a skip.
package output

import (
	"cmp"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// Marker starts each framing line.
const Marker = 0x16

const hiddenCause = "os.Stdout was redirected or closed, or -test.v was turned off"

// Process is one finished run of a test binary.
type Process struct {
	// Output is stdout and stderr, through one pipe.
	Output []byte
	// Tests are the selected top-level tests.
	Tests    []string
	ExitCode int
	Signal   string
	// TimedOut says that the process was killed from outside.
	TimedOut bool
	// Finished says that package testing is known to have run to its end, whether
	// or not the output shows it.
	Finished bool
	// Entered reports whether a test's function was called. It is nil if that is not known.
	Entered func(test string) bool
	// MarksErrors says that the binary was built by Go 1.27 or later.
	MarksErrors bool
	// Root is the workspace's absolute path, as the compiler saw it. Files in
	// results are slash-separated and relative to it.
	Root string
	// Locate gives the file for a bare name in a log line, or "". It may be nil.
	Locate func(base string) string
	// Source gives the text of a line of a file, or "". It may be nil.
	Source func(file string, line int) string
}

// Result is what became of one selected test.
type Result struct {
	Verdict event.Verdict
	// Output is the test's output as `go test -v` shows it. What was printed
	// outside any test is there if the test had the process to itself, or
	// neither passed nor skipped.
	Output string
}

// Read gives one Result for each of p.Tests, in the same order.
//
// A test is Passed or Skipped only if testing said so and the process either
// exited with 0 or ended because of another test, which is then Failed. A test
// that is NotRun has a Failure that says why. Its code is NotStarted only if the
// process exited with 0 and no failure kept the test from starting. Where
// the results were hidden and the exit is not the test's fault, it is Skipped as event.NotKnown.
func Read(p Process) []Result {
	text := string(p.Output)
	var report *crash
	if p.ExitCode == crashStatus || p.Signal != "" || p.TimedOut {
		report = findCrash(text)
	}
	r := reader{process: p, places: newPlaces(p), crash: report}
	textEnd := len(text)
	if report != nil {
		textEnd = report.offset
	}
	r.transcript = transcribe(p, text, textEnd)
	r.hidden = p.Finished && r.transcript.orderly && !r.transcript.summarised
	end := r.ending()

	results := make([]Result, len(p.Tests))
	for i, name := range p.Tests {
		results[i] = r.result(r.transcript.tests[name], end)
	}
	return results
}

// reader holds what is known of one process.
type reader struct {
	process    Process
	places     *places
	transcript *transcript
	// crash is nil unless the runtime ended the process with a report.
	crash *crash
	// hidden says that testing ran to its end, but its lines stopped before that.
	hidden bool
	// firstRace memoises the first race report anywhere in the output.
	firstRace *event.Failure
}

func (r *reader) result(t *test, end ending) Result {
	v := r.verdict(t)
	unexplained := end.failure != nil && end.culprit == nil
	switch {
	case r.hidden && end.failure == nil && (v.Status == event.NotRun || !t.started) && (r.process.Entered == nil || r.process.Entered(t.name)):
		v = event.Verdict{Name: t.name, Status: event.Skipped, SkipReason: event.NotKnown}
	case v.Status == event.Failed:
		if f := v.Failure; t.hungAt != nil && f.Frames == nil && f.Code == end.failure.Code {
			r.places.setFrames(f, t.hungAt)
		}
	case unexplained:
		v.Status, v.SkipReason, v.Failure = event.Failed, "", new(*end.failure)
	case v.Status == event.NotRun:
		v.Failure = whyNotRun(t, end.culprit)
	}
	shown := t.shown.finish()
	if v.Failure != nil {
		shown += end.outside
	}
	if t.blamed || unexplained {
		shown += end.report
	}
	shown, v.Errors = r.transcript.marks.split(shown)
	return Result{Verdict: v, Output: shown}
}

func whyNotRun(t, culprit *test) *event.Failure {
	if culprit == nil {
		return &event.Failure{Code: event.NotStarted, Message: "the process exited with status 0 without starting the test"}
	}
	verb := "did not start"
	if t.started {
		verb = "did not finish"
	}
	return &event.Failure{Code: event.Fault, Message: verb + ": its process ended when " + culprit.name + " failed"}
}

// verdict judges t by its own events, and by the ending if it was blamed.
func (r *reader) verdict(t *test) event.Verdict {
	v := event.Verdict{Name: t.name, Status: t.status, DurationMS: t.milliseconds, Attributes: t.attributes}
	var inherited *event.Failure
	for _, sub := range t.subtests {
		subVerdict := r.verdict(sub)
		if outlived(t, subVerdict) {
			continue
		}
		if inherited == nil && subVerdict.Status == event.Failed {
			inherited = subVerdict.Failure
		}
		v.Subtests = append(v.Subtests, subVerdict)
	}
	if t.status == event.Failed {
		for _, spec := range r.specs(t.name, r.transcript.of(t.decisive)) {
			// A spec that has no place cannot be rerun alone, so it is only its test's failure.
			if inherited = cmp.Or(inherited, spec.Failure); spec.Failure.Spec != nil {
				v.Subtests = append(v.Subtests, spec)
			}
		}
	}
	switch {
	case t.fault != nil:
		v.Status, v.Failure = event.Failed, t.fault
	case t.status == event.Failed || inherited != nil:
		v.Status, v.Failure = event.Failed, r.failure(t, inherited)
	case t.open || t.status == "":
		v.Status = event.NotRun
	case t.status == event.Skipped:
		v.SkipReason = r.skipReason(t)
	}
	return v
}

// topName gives the top-level test that a name belongs to.
func topName(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}
