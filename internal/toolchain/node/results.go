package node

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// report is what a driver says of one test file.
type report struct {
	Ended bool
	Tests []struct {
		Name, Reason, Output string
		Status               event.Status
		Line                 int
		Duration             float64
		Failure              *failure
	}
	// Failures belong to no one test.
	Failures []failure
}

type failure struct {
	Kind, Message, Stack string
	Expected, Actual     *string
}

func readReport(p toolchain.Project, file string, outcome toolchain.Outcome) (results []toolchain.Result, complete bool) {
	root := p.Root
	var r report
	if json.Unmarshal(outcome.Files[adapter.ReportFile], &r) != nil || !r.Ended {
		return nil, false
	}
	for _, t := range r.Tests {
		result := toolchain.Result{Line: t.Line, Output: t.Output, Verdict: event.Verdict{
			Name: cmp.Or(t.Name, "(unnamed)"), Status: t.Status, DurationMS: int64(t.Duration), SkipReason: t.Reason,
		}}
		if t.Failure != nil || t.Status != event.Passed && t.Status != event.Skipped {
			f := cmp.Or(t.Failure, &failure{Message: "it failed"})
			result.Verdict.Status, result.Verdict.Failure = event.Failed, f.word(root, file, t.Line)
			result.Output += f.Stack
		}
		results = append(results, result)
	}
	if len(r.Failures) > 0 {
		whole := toolchain.Result{Verdict: event.Verdict{Status: event.Failed, Failure: r.Failures[0].word(root, file, 0)}}
		if whole.Verdict.Failure.Code == event.Fault {
			whole.Output = string(outcome.Output)
			for _, f := range r.Failures {
				if !strings.Contains(whole.Output, f.Message) {
					whole.Output += cmp.Or(f.Stack, f.Message) + "\n"
				}
			}
		}
		results = append(results, whole)
	}
	return results, outcome.ExitCode == 0 || len(results) > 0
}

const updateSnapshots = "\nUse `assay test --write` to update the snapshots."

var (
	timedOut = regexp.MustCompile(`^(thrown: "Exceeded timeout of|Test timed out in) \d+`)
	snapshot = regexp.MustCompile("^(expect\\(.*Snapshot\\(|Snapshot `.*` mismatched)")
)

// word places a failure at the innermost frame in the user's code, or else at the test.
func (f failure) word(root, file string, line int) *event.Failure {
	worded := &event.Failure{
		Code: event.AssertionFailed, Message: strings.TrimSpace(f.Message), File: file, Line: line,
		Expected: f.Expected, Actual: f.Actual, Frames: frames(root, f.Stack),
	}
	if len(worded.Frames) > 0 {
		worded.File, worded.Line = worded.Frames[0].File, worded.Frames[0].Line
	} else if line == 0 {
		worded.Line = syntaxLine(file, f.Message+"\n"+f.Stack)
	}
	switch {
	case f.Kind == "focused":
		worded.Code, worded.Message = event.Focused, "a test is focused with .only, so others would not run\nRemove it, and select tests with --name or file:line."
	case f.Kind == "snapshot" || snapshot.MatchString(worded.Message):
		worded.Message += updateSnapshots
	case f.Kind == "timeout" || timedOut.MatchString(worded.Message):
		worded.Code = event.Timeout
	case f.Kind == "fault":
		worded.Code = event.Fault
	}
	return worded
}

// syntaxLine finds the line of a file that a parser's error names, or gives 0.
func syntaxLine(file, text string) int {
	place, err := regexp.Compile(`(?:^|[ /])` + regexp.QuoteMeta(filepath.Base(file)) + `(?::|: .*\()(\d+)`)
	if err != nil {
		return 0 // The name is not UTF-8.
	}
	match := append(place.FindStringSubmatch(text), "", "")
	return adapter.Number(match[1])
}

// frame matches "at f (PLACE)" and "at PLACE".
var frame = regexp.MustCompile(`(?m)^\s+at (?:async )?(?:(.*?) \()??((?:file://)?/.*):(\d+):\d+\)?\r?$`)

// frames returns the calls of a V8 stack that lie in the user's code.
func frames(root, stack string) (found []event.Frame) {
	for _, match := range frame.FindAllStringSubmatch(stack, -1) {
		file := match[2]
		if address, err := url.Parse(file); err == nil && address.Scheme == "file" {
			file = address.Path
		}
		if workspace.Within(root, file) && !strings.Contains(file[len(root):], "/"+modules+"/") {
			found = append(found, event.Frame{Function: cmp.Or(match[1], "<anonymous>"), File: file, Line: adapter.Number(match[3])})
		}
	}
	return found
}
