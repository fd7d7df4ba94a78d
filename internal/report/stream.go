package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// Stream writes a run as the events of `go test -json`: see `go doc cmd/test2json`.
// A test's events come together, once it has ended. It needs a verbose run.
type Stream struct {
	encoder  *json.Encoder
	options  Options
	packages map[string]*streamed
}

// streamed is what a package's tests have come to so far.
type streamed struct {
	failed, ran bool
	seconds     float64
	// frameType is empty for a version of Go that gives output no type.
	frameType string
}

// frameType is the OutputType of the lines that package testing prints.
const frameType = "frame"

type testEvent struct {
	Time        time.Time `json:",omitzero"`
	Action      string
	Package     string   `json:",omitempty"`
	ImportPath  string   `json:",omitempty"`
	Test        string   `json:",omitempty"`
	Elapsed     *float64 `json:",omitempty"`
	Output      string   `json:",omitempty"`
	OutputType  string   `json:",omitempty"`
	Key         string   `json:",omitempty"`
	Value       string   `json:",omitempty"`
	FailedBuild string   `json:",omitempty"`
}

// NewStream writes to w.
func NewStream(w io.Writer, o Options) *Stream {
	return &Stream{encoder: json.NewEncoder(defusedJSON{w}), options: o, packages: map[string]*streamed{}}
}

func (s *Stream) write(e testEvent) {
	e.Time = time.Now()
	_ = s.encoder.Encode(e) // A reader that has gone does not end the run.
}

// Event takes one step of a run.
func (s *Stream) Event(e event.Event) {
	finished, ok := e.(event.Finished)
	if !ok {
		return
	}
	test := finished.Test
	p := s.packages[test.Package]
	if p == nil {
		p = &streamed{}
		s.packages[test.Package] = p
		s.write(testEvent{Action: "start", Package: test.Package})
	}
	p.failed, p.ran = p.failed || test.Status == event.Failed || test.Status == event.NotRun, p.ran || !test.Cached
	if test.MarksErrors {
		p.frameType = frameType
	}
	if test.Status != event.NotRun {
		p.seconds += float64(test.DurationMS) / 1000
		s.test(test)
	}
}

// outputEvents gives each line of output to the test or subtest that it follows.
// Result lines are apart, since they come after the subtests.
func outputEvents(test *event.Test) (printed, results map[string][]testEvent) {
	printed, results = map[string][]testEvent{}, map[string][]testEvent{}
	errors := test.Errors
	for number, line := range ownedLines(test) {
		e := testEvent{Action: "output", Package: test.Package, Test: line.owner.Name, Output: line.text}
		for len(errors) > 0 && errors[0].First+errors[0].Count <= number {
			errors = errors[1:]
		}
		switch {
		case line.framing:
			if e.Output = strings.TrimLeft(e.Output, " "); test.MarksErrors {
				e.OutputType = frameType
			}
			if pair, ok := strings.CutPrefix(e.Output, "=== ATTR  "+e.Test+" "); ok {
				key, value, _ := strings.Cut(strings.TrimSuffix(pair, "\n"), " ")
				printed[e.Test] = append(printed[e.Test], testEvent{Action: "attr", Package: e.Package, Test: e.Test, Key: key, Value: value})
			}
		case len(errors) == 0 || number < errors[0].First:
		case number > errors[0].First:
			e.OutputType = "error-continue"
		default:
			if skip := errors[0].Skip; 0 < skip && skip < len(line.text) {
				e.Output = line.text[:skip]
				printed[e.Test], e.Output = append(printed[e.Test], e), line.text[skip:]
			}
			e.OutputType = "error"
		}
		if line.framing && strings.HasPrefix(e.Output, "---") || results[e.Test] != nil {
			results[e.Test] = append(results[e.Test], e)
		} else {
			printed[e.Test] = append(printed[e.Test], e)
		}
	}
	return printed, results
}

func (s *Stream) test(test event.Test) {
	printed, results := outputEvents(&test)
	var tell func(v event.Verdict)
	tell = func(v event.Verdict) {
		e := testEvent{Action: "run", Package: test.Package, Test: v.Name}
		s.write(e)
		for _, line := range printed[v.Name] {
			s.write(line)
		}
		if v.SkipReason != "" && len(printed[v.Name]) == 0 {
			s.write(testEvent{Action: "output", Package: test.Package, Test: v.Name, Output: "    " + v.SkipReason + "\n"})
		}
		if f := v.Failure; f != nil && f.Code != event.AssertionFailed && !strings.Contains(test.Output, firstLine(f.Message)) {
			s.write(testEvent{Action: "output", Package: test.Package, Test: v.Name, Output: "    " + f.Message + "\n"})
		}
		for _, sub := range v.Subtests {
			tell(sub)
		}
		for _, line := range results[v.Name] {
			s.write(line)
		}
		e.Action = map[event.Status]string{event.Passed: "pass", event.Flaky: "pass", event.Skipped: "skip", event.Failed: "fail", event.NotRun: "fail"}[v.Status]
		e.Elapsed = new(float64(v.DurationMS) / 1000)
		s.write(e)
	}
	tell(test.Verdict)
}

// Summary ends each package. Errors are the failed build of a package named assay.
func (s *Stream) Summary(summary event.Summary) {
	for _, path := range slices.Sorted(maps.Keys(s.packages)) {
		p := s.packages[path]
		action, last, took := "pass", "PASS\nok  ", fmt.Sprintf("%.3fs", p.seconds)
		if p.failed {
			action, last = "fail", "FAIL\nFAIL"
		} else if !p.ran {
			took = "(cached)"
		}
		for _, c := range summary.Coverage {
			if c.Package == path && c.Statements > 0 {
				s.write(testEvent{Action: "output", Package: path, Output: fmt.Sprintf("coverage: %.1f%% of statements\n", 100*float64(c.Covered)/float64(c.Statements))})
			}
		}
		for line := range strings.Lines(last + "\t" + path + "\t" + took + "\n") {
			e := testEvent{Action: "output", Package: path, Output: line}
			if !strings.HasPrefix(line, "ok") {
				e.OutputType = p.frameType
			}
			s.write(e)
		}
		s.write(testEvent{Action: action, Package: path, Elapsed: &p.seconds})
	}
	const name = "assay"
	errors := s.options.LocalizeDiagnostics(event.Errors(summary.Diagnostics))
	for _, d := range errors {
		s.write(testEvent{Action: "build-output", ImportPath: name, Output: strings.TrimPrefix(position(d.File, d.Line, d.Column)+": ", ": ") + d.Message + "\n"})
	}
	if len(errors) > 0 {
		s.write(testEvent{Action: "build-fail", ImportPath: name})
		s.write(testEvent{Action: "start", Package: name})
		s.write(testEvent{Action: "output", Package: name, Output: "FAIL\t" + name + " [build failed]\n"})
		s.write(testEvent{Action: "fail", Package: name, Elapsed: new(0.0), FailedBuild: name})
	}
}
