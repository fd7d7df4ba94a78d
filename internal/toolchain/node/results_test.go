package node

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

const stack = `Error: at /w/no.js:1:1
    at add (/w/a (b)/cart.js:3:9)
    at Object.run (/w/node_modules/x/index.js:1:1)
    at async file:///w/caf%C3%A9/t.mjs:7:2
    at /w/a (b)/t.js:8:1
    at process (node:internal/timers:5:1)`

func outcomeOf(code int, text string) toolchain.Outcome {
	return toolchain.Outcome{ExitCode: code, Files: map[string][]byte{adapter.ReportFile: []byte(text)}}
}

func TestFrames(t *testing.T) {
	want := []event.Frame{
		{Function: "add", File: "/w/a (b)/cart.js", Line: 3},
		{Function: "<anonymous>", File: "/w/café/t.mjs", Line: 7},
		{Function: "<anonymous>", File: "/w/a (b)/t.js", Line: 8},
	}
	if diff := cmp.Diff(want, frames("/w", stack)); diff != "" {
		t.Error(diff)
	}
}

func TestSyntaxLine(t *testing.T) {
	for text, want := range map[string]int{
		"/w/a.js: Unexpected token (2:1)": 2, "╭─[ a.js:3:8 ]": 3, "/w/a.js:4\n let = ;": 4, "/w/data.js:5": 0,
	} {
		if got := syntaxLine("/w/a.js", text); got != want {
			t.Errorf("%q: got line %d, want %d", text, got, want)
		}
	}
}

func TestReadTSC(t *testing.T) {
	found, ok := readTSC("/w", outcomeOf(2, "a (1).ts(2,3): error TS1: bad\r\n  because\r\nerror TS2: no inputs\r\n"))
	want := []event.Diagnostic{
		{Code: event.Finding, Severity: event.Error, Tool: "tsc", Rule: "TS1", Message: "bad\n  because", File: "/w/a (1).ts", Line: 2, Column: 3},
		{Code: event.Finding, Severity: event.Error, Tool: "tsc", Rule: "TS2", Message: "no inputs", File: "/w/tsconfig.json"},
	}
	if diff := cmp.Diff(want, found); diff != "" || !ok {
		t.Error(ok, diff)
	}
}

// Whatever a tool that failed has printed, it is not read as a clean result.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"", "[]", stack, "a.ts(1,1): error TS1: x", `{"ended":true}`, `{"ended":true,"tests":[{"status":"odd"}],"failures":[{}]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		failed := outcomeOf(1, text)
		if found, ok := readTSC("/w", failed); ok && len(found) == 0 {
			t.Error("tsc passed")
		}
		if found, ok := readESLint(failed); ok && len(found) == 0 {
			t.Error("eslint passed")
		}
		if results, complete := readReport(toolchain.Project{Root: "/w"}, "/w/t.js", failed); complete && len(results) == 0 {
			t.Error("the file passed with no tests")
		}
		for _, frame := range frames("/w", text) {
			if !filepath.IsAbs(frame.File) {
				t.Errorf("%q is not absolute", frame.File)
			}
		}
	})
}
