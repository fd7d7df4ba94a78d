package python

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// stackFile takes the stacks of a process that is about to run out of time.
const stackFile = "stack"

// record is a line of a driver's report. Its files are from the project's folder.
type record struct {
	// Event is "start" or "result" for a test, and "end" once all are accounted for. It is
	// "" for a line that cannot be read.
	Event string
	event.Verdict
	File   string
	Line   int
	Output string
	// Names are the tests that were "collected".
	Names []string
	// These say what a test "uses", what "code" the process did, and whether its tests stand "apart".
	Hits, Common  places
	Modules       []module
	Leaves, Apart bool
}

func records(outcome toolchain.Outcome) iter.Seq[record] {
	return func(yield func(record) bool) {
		for line := range bytes.Lines(outcome.Files[adapter.ReportFile]) {
			var r record
			if json.Unmarshal(line, &r) != nil || r.Event == "result" && !slices.Contains([]event.Status{event.Passed, event.Failed, event.Skipped}, r.Status) {
				r = record{}
			}
			if !yield(r) || r.Event == "" {
				return
			}
		}
	}
}

// readResults reads a driver's report. A test that started and has no result is
// the one that ended the process.
func readResults(p toolchain.Project, outcome toolchain.Outcome) (results []toolchain.Result, complete bool) {
	var (
		running   *toolchain.Result
		collected []string
	)
	for r := range records(outcome) {
		verdict := r.Edited(func(v *event.Verdict) {
			if v.Failure != nil {
				v.Failure.SpellFiles(func(file string) string { return workspace.Path(p.Dir, file) })
			}
		})
		result := toolchain.Result{Verdict: verdict, File: workspace.Path(p.Dir, r.File), Line: r.Line, Output: r.Output}
		switch r.Event {
		case "collected":
			collected = r.Names
		case "start":
			running, complete = &result, false
		case "result":
			results, running, complete = add(results, result), nil, false
		case "", "end":
			complete = r.Event == "end"
		}
	}
	if running != nil {
		f := &event.Failure{Code: event.Fault, Message: "Python ended while this test ran", File: running.File, Line: running.Line}
		if outcome.TimedOut {
			if f.Code, f.Frames = event.Timeout, hanging(p, string(outcome.Files[stackFile])); f.Frames != nil {
				f.File, f.Line = f.Frames[0].File, f.Frames[0].Line
			}
		}
		running.Verdict.Status, running.Verdict.Failure, running.Output = event.Failed, f, string(outcome.Output)
		results, complete = append(results, *running), false
	}
	return withUnstarted(results, collected), complete
}

// withUnstarted adds the tests that were collected and never ran, each after the one that it would have followed.
func withUnstarted(results []toolchain.Result, collected []string) (all []toolchain.Result) {
	ran, listed := map[string]bool{}, map[string]bool{}
	for _, r := range results {
		ran[r.Verdict.Name] = true
	}
	for _, name := range collected {
		listed[name] = true
	}
	for _, name := range collected {
		for len(results) > 0 && !listed[results[0].Verdict.Name] {
			all, results = append(all, results[0]), results[1:]
		}
		if !ran[name] {
			all = append(all, toolchain.Result{Verdict: event.Verdict{Name: name, Status: event.NotRun}})
		} else if len(results) > 0 {
			all, results = append(all, results[0]), results[1:]
		}
	}
	return append(all, results...)
}

var stackFrame = adapter.Pattern(`(?m)^  File "(.+)", line (\d+) in (.+)$`)

// hanging returns the user's frames of the main thread, which comes last in the last of faulthandler's reports.
func hanging(p toolchain.Project, stacks string) (frames []event.Frame) {
	for _, match := range stackFrame().FindAllStringSubmatch(stacks[max(strings.LastIndex(stacks, "(most recent call first)"), 0):], -1) {
		if file := unescape(match[1]); workspace.Within(p.Root, file) && !isInstalled(file) {
			frames = append(frames, event.Frame{Function: unescape(match[3]), File: file, Line: adapter.Number(match[2])})
		}
	}
	return frames
}

// unescape undoes faulthandler's spelling of what is not ASCII.
func unescape(text string) string {
	if plain, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `\x`, `\u00`) + `"`); err == nil {
		return plain
	}
	return text
}

// add keeps one failure of the file as a whole: the first, with the output of all.
func add(results []toolchain.Result, r toolchain.Result) []toolchain.Result {
	isWhole := func(r toolchain.Result) bool { return r.Verdict.Name == "" && r.Verdict.Status == event.Failed }
	if isWhole(r) {
		if i := slices.IndexFunc(results, isWhole); i >= 0 {
			results[i].Output += r.Output
			return results
		}
	}
	return append(results, r)
}
