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
	"github.com/assay-build/assay/internal/report/printable"
)

// Stream writes a run as the events of `go test -json`: see `go doc cmd/test2json`.
// A quick test's events come together, once it has ended. It needs a verbose run with live output.
type Stream struct {
	encoder  *json.Encoder
	options  Options
	packages map[string]*streamed
	// live holds, for each test whose output came as it was printed, the names that have been said to run.
	live map[string]map[string]bool
	// liveIn holds their packages.
	liveIn map[string]string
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
	return &Stream{encoder: json.NewEncoder(defusedJSON{w}), options: o, packages: map[string]*streamed{}, live: map[string]map[string]bool{}, liveIn: map[string]string{}}
}

func (s *Stream) write(e testEvent) {
	e.Time = time.Now()
	_ = s.encoder.Encode(e) // A reader that has gone does not end the run.
}

// Event takes one step of a run.
func (s *Stream) Event(e event.Event) {
	switch e := e.(type) {
	case event.Printed:
		s.printed(e)
	case event.Counted:
		s.endLive(e.ID, s.liveIn[e.ID])
	case event.Finished:
		s.finished(e.Test)
	}
}

// start returns a test's package. Each combination of a matrix counts as a package of its own.
func (s *Stream) start(test *event.Test) *streamed {
	test.Package += test.Variant
	p := s.packages[test.Package]
	if p == nil {
		p = &streamed{}
		s.packages[test.Package] = p
		s.write(testEvent{Action: "start", Package: test.Package})
	}
	return p
}

func (s *Stream) printed(e event.Printed) {
	s.start(&e.Test)
	if s.live[e.Test.ID] == nil {
		s.live[e.Test.ID], s.liveIn[e.Test.ID] = map[string]bool{}, e.Test.Package
	}
	line := testEvent{Action: e.Action, Package: e.Test.Package, Test: e.Owner}
	switch e.Action {
	case "run":
		s.live[e.Test.ID][e.Owner] = true
	case "attr":
		line.Key, line.Value = attribute(e.Owner, e.Text)
	}
	output := testEvent{Action: "output", Package: e.Test.Package, Test: e.Owner, Output: e.Text}
	if e.Test.MarksErrors {
		output.OutputType = e.Type
	}
	// As under go test, only a pause follows its own line.
	if e.Action == "pause" {
		line, output = output, line
	}
	if line.Action != "" {
		s.write(line)
	}
	s.write(output)
}

func attribute(test, line string) (key, value string) {
	key, value, _ = strings.Cut(strings.TrimSuffix(strings.TrimPrefix(line, "=== ATTR  "+test+" "), "\n"), " ")
	return key, value
}

// endLive skips whatever was said to run and has got no verdict, as in an attempt that did not count.
func (s *Stream) endLive(id, path string) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.live[id]))) {
		s.write(testEvent{Action: "skip", Package: path, Test: name, Elapsed: new(0.0)})
	}
	delete(s.live, id)
}

func (s *Stream) finished(test event.Test) {
	p := s.start(&test)
	p.failed, p.ran = p.failed || test.Status == event.Failed && !test.Quarantined || test.Status == event.NotRun, p.ran || !test.Cached
	if test.MarksErrors {
		p.frameType = frameType
	}
	if test.Status != event.NotRun || s.live[test.ID] != nil {
		p.seconds += float64(test.DurationMS) / 1000
		s.test(test)
		s.endLive(test.ID, test.Package)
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
			if strings.HasPrefix(e.Output, "=== ATTR  "+e.Test+" ") {
				key, value := attribute(e.Test, e.Output)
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
	var printed, results map[string][]testEvent
	live := s.live[test.ID]
	if live == nil {
		printed, results = outputEvents(&test)
	}
	var tell func(v event.Verdict)
	tell = func(v event.Verdict) {
		e := testEvent{Action: "run", Package: test.Package, Test: v.Name}
		if !live[v.Name] {
			s.write(e)
		}
		delete(live, v.Name)
		for _, line := range printed[v.Name] {
			s.write(line)
		}
		if v.SkipReason != "" && len(printed[v.Name]) == 0 && live == nil {
			s.write(testEvent{Action: "output", Package: test.Package, Test: v.Name, Output: "    " + v.SkipReason + "\n"})
		}
		if f := v.Failure; f != nil && f.Code != event.AssertionFailed && !strings.Contains(test.Output, printable.FirstLine(f.Message)) {
			s.write(testEvent{Action: "output", Package: test.Package, Test: v.Name, Output: "    " + f.Message + "\n"})
		}
		for _, sub := range v.Subtests {
			tell(sub)
		}
		for _, line := range results[v.Name] {
			s.write(line)
		}
		e.Action = map[event.Status]string{event.Passed: "pass", event.Flaky: "pass", event.Skipped: "skip", event.Failed: "fail", event.NotRun: "fail"}[v.Status]
		if e.Elapsed = new(float64(v.DurationMS) / 1000); test.Quarantined && v.Status == event.Failed {
			s.write(testEvent{Action: "output", Package: test.Package, Test: v.Name, Output: "    it failed, and is quarantined\n"})
			e.Action = "skip"
		}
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
