package python

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// record is a line of a driver's report. Its files are from the project's folder.
type record struct {
	// Event is "start" or "result" for a test, and "end" once all are accounted for.
	Event string
	event.Verdict
	File   string
	Line   int
	Output string
}

// readResults reads a driver's report. A test that started and has no result is
// the one that ended the process.
func readResults(dir string, outcome toolchain.Outcome) (results []toolchain.Result, complete bool) {
	var running *toolchain.Result
	for line := range bytes.Lines(outcome.Files[adapter.ReportFile]) {
		var r record
		if json.Unmarshal(line, &r) != nil || r.Event == "result" && !slices.Contains([]event.Status{event.Passed, event.Failed, event.Skipped}, r.Status) {
			complete = false
			break
		}
		verdict := r.Edited(func(v *event.Verdict) {
			if v.Failure != nil {
				v.Failure.SpellFiles(func(file string) string { return workspace.Path(dir, file) })
			}
		})
		result := toolchain.Result{Verdict: verdict, File: workspace.Path(dir, r.File), Line: r.Line, Output: r.Output}
		switch complete = r.Event == "end"; r.Event {
		case "start":
			running = &result
		case "result":
			results, running = add(results, result), nil
		}
	}
	if running == nil {
		return results, complete
	}
	running.Verdict.Status, running.Output = event.Failed, string(outcome.Output)
	running.Verdict.Failure = &event.Failure{
		Code: event.Fault, Message: "Python ended while this test ran", File: running.File, Line: running.Line,
	}
	return append(results, *running), false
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
