package output_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

func TestFailureDetails(t *testing.T) {
	for name, want := range map[string]event.Failure{
		"TestFail":      {File: "verdict_test.go", Message: "got 2 rows, want 1", Expected: new("1"), Actual: new("2")},
		"TestSilent":    {Message: "the test failed without a message\na clue"},
		"TestMultiLine": {File: "wrong_test.go", Message: "wrong page", Expected: new("a\n  c"), Actual: new("a\n  b"), Diff: " a\n-  c\n+  b"},
		"TestTestify":   {File: "wrong_test.go", Message: "count of rows: Not equal", Expected: new("1"), Actual: new("2")},
		"TestTestifyDiff": {
			File: "wrong_test.go", Message: "Not equal", Expected: new(`"a\nb"`), Actual: new(`"a\nc"`), Diff: " a\n-b\n+c",
		},
		"TestTestifyError": {File: "wrong_test.go", Message: "Received unexpected error:\ndisk full"},
		"TestCmp": {
			File: "wrong_test.go", Message: "item mismatch", Diff: "  fixture.item{\n  \tName:  \"a\",\n- \tPrice: 1,\n+ \tPrice: 2,\n  }",
		},
		"TestCmpReversed": {
			File: "wrong_test.go", Message: "the values differ", Expected: new("1"), Actual: new("2"), Diff: "  int(\n- \t1,\n+ \t2,\n  )",
		},
		"Example_wrong": {Message: "the output differs from the Output comment", Expected: new("a\nc"), Actual: new("a\nb"), Diff: " a\n-c\n+b"},
		"Example_unordered": {
			Message: "the output differs from the Output comment", Expected: new("a\nb\nc"), Actual: new("b\nx\na"), Diff: " a\n b\n-c\n+x",
		},
		"TestLogFatal": {Message: "the process exited with status 1 before the test finished\nno config"},
	} {
		t.Run(name, func(t *testing.T) {
			got := output.Read(plain.run(t, name))[0].Verdict.Failure
			if diff := cmp.Diff(&want, got, cmpopts.IgnoreFields(want, "Code", "Line", "Source")); diff != "" {
				t.Fatalf("(-want +got):\n%s", diff)
			}
			if got.File != "" && !strings.Contains(got.Source, "// here") {
				t.Errorf("points to %s", got.Source)
			}
		})
	}
}

func TestFramesAreTheUsers(t *testing.T) {
	want := []event.Frame{
		{Function: "example.com/fixture.(*cart).first", File: "fixture.go"},
		{Function: "example.com/fixture.TestPanic.func1", File: "wreck_test.go"},
		{Function: "example.com/fixture.TestPanic", File: "wreck_test.go"},
	}
	// A real build with -trimpath would compile the standard library anew.
	whole := plain.run(t, "TestPanic")
	trimmed := whole
	trimmed.Output = bytes.ReplaceAll(whole.Output, []byte(whole.Root), []byte("example.com/fixture"))
	for _, p := range []output.Process{whole, trimmed} {
		got := output.Read(p)[0].Verdict.Failure
		if diff := cmp.Diff(want, got.Frames, cmpopts.IgnoreFields(event.Frame{}, "Line")); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
		if got.File != got.Frames[0].File || got.Line != got.Frames[0].Line {
			t.Errorf("the failure is at %s:%d, not at %v", got.File, got.Line, got.Frames[0])
		}
	}
}

func TestRaces(t *testing.T) {
	if out, err := exec.Command("go", "env", "CGO_ENABLED").Output(); err != nil || string(out) != "1\n" {
		t.Skip("the race detector needs cgo")
	}
	for _, c := range []struct{ tests, option, passed string }{
		{"TestPass TestRace", "", "TestPass"},
		{"TestPass TestRace", "GORACE=halt_on_error=1", "TestPass"},
		{"TestPass", "MAIN=race-early", ""},
		{"TestPass", "MAIN=race-late", ""},
	} {
		p := racy.run(t, c.tests, strings.Fields(c.option)...)
		for _, r := range output.Read(p) {
			v := r.Verdict
			if v.Name == c.passed && v.Status == event.Passed {
				continue
			}
			if f := v.Failure; v.Name == c.passed || v.Status != event.Failed || f.Code != event.Race || f.File != "race/race_test.go" ||
				!strings.Contains(f.Source, "here: race") || !strings.Contains(f.Message, ", previous ") {
				t.Errorf("%s: got:%s\nfrom:\n%s", c.option, outline([]output.Result{r}), p.Output)
			}
		}
	}
}

// failWith gives the failure of a test that called t.Error(message).
func failWith(message string) *event.Failure {
	text := fmt.Sprintf("\x16=== RUN   T\n    a_test.go:1: %s\n\x16--- FAIL: T (0.00s)\n", strings.ReplaceAll(message, "\n", "\n        "))
	locate := func(base string) string { return base }
	return output.Read(output.Process{Output: []byte(text), Tests: []string{"T"}, ExitCode: 1, Locate: locate})[0].Verdict.Failure
}

func TestPhrasings(t *testing.T) {
	for _, c := range []struct{ message, expected, actual string }{
		{"got 1, want 2", "2", "1"},
		{"got 1; want 2", "2", "1"},
		{"got 1 want 2", "2", "1"},
		{"Got: 1, Want: 2", "2", "1"},
		{"total: got=1 want=2", "2", "1"},
		{"want 2, got 1", "2", "1"},
		{"have 1, want 2", "2", "1"},
		{"expected 2, got 1", "2", "1"},
		{"Expected 2 but got 1", "2", "1"},
		{"expected 2, but got 1 instead", "2", "1"},
		{"expected: 2, actual: 1", "2", "1"},
		{"got 1 (expected 2)", "2", "1"},
		{"expected 2 items, got 1", "2", "1"},
		{"got 2 apples, want 2 pears", "2 pears", "2 apples"},
		{"got 1, want 2\nin the second row", "2", "1"},
		{"Add(1, 2) = 4, want 3", "3", "4"},
		{"Add(a = 1) = 4; want 3", "3", "4"},
		{"len = 4, expected 3", "3", "4"},
		{"Sum() returned 4, want 3", "3", "4"},
		{"Sum() got = 4, want 3", "3", "4"},
		{`Echo("got 1, want 2") = "a, want b", want "c"`, `"c"`, `"a, want b"`},
		{`Trim(" ") = , want x`, "x", ""},
		{"got , want x", "x", ""},
		{"got [1 2], want []", "[]", "[1 2]"},
		{"mismatch\n got: a b\nwant: a c", "a c", "a b"},
		{"\n\thave {1}\n\twant {2}", "{2}", "{1}"},
		{"did not get what was expected\nExpected:\na\nGot:\nb", "a", "b"},
		{"Render() =\na\nb\nwant\na\nc", "a\nc", "a\nb"},
		{"got:\n\nwant:\nx", "x", ""},
		{"expected:\na\nb\nbut got:\na\nc", "a\nb", "a\nc"},
	} {
		f := failWith(c.message)
		if f.Expected == nil || f.Actual == nil {
			t.Errorf("%q: found no values", c.message)
		} else if *f.Expected != c.expected || *f.Actual != c.actual {
			t.Errorf("%q: found %q and %q", c.message, *f.Expected, *f.Actual)
		}
	}
}

func TestProseHasNoValues(t *testing.T) {
	for _, message := range []string{
		"unexpected error: got disconnected",
		"expected an error",
		"expected the cart to have items",
		"got != want",
		"Parse() error = <nil>, wantErr true",
		"got and want differ",
		"want/got mismatch",
		"open testdata/want.txt: forgot it",
		"(-want +got) is empty",
	} {
		if f := failWith(message); f.Expected != nil || f.Actual != nil || f.Diff != "" || f.Message != message {
			t.Errorf("%q: got %+v", message, f)
		}
	}
}

func TestQuotedLinesGetADiff(t *testing.T) {
	message := `got "a\nb", want "a\nc"`
	if f := failWith(message); f.Diff != " a\n-c\n+b" || f.Message != message {
		t.Errorf("got %+v", f)
	}
}

// Up to Go 1.24 a test's panic is printed twice, and up to 1.22 its lines are not indented.
func TestOlderPanic(t *testing.T) {
	text := "\x16=== RUN   TestA\n\x16--- FAIL: TestA (1.25s)\n" + `panic: two
lines [recovered]
	panic: two
lines

goroutine 6 [running]:
testing.tRunner.func1.2({0x4f5a40, 0x54c0d8})
	/go/src/testing/testing.go:1545 +0x238
example.com/lib.Do(...)
	/my ws/vendor/example.com/lib/lib.go:3
example.com/dep.Do(...)
	/my ws/.cache/mod/example.com/dep@v1.0.0/dep.go:3
example.com/other.Do()
	/my ws2/other.go:3 +0x1
example.com/a%2ev2.TestA(0x0?)
	/my ws/a/a_test.go:7 +0x25
created by testing.(*T).Run in goroutine 1
	/go/src/testing/testing.go:1648 +0x3ad
`
	want := event.Verdict{Name: "TestA", Status: event.Failed, DurationMS: 1250, Failure: &event.Failure{
		Code: event.Fault, Message: "panic: two\nlines", File: "a/a_test.go", Line: 7,
		Frames: []event.Frame{{Function: "example.com/a%2ev2.TestA", File: "a/a_test.go", Line: 7}},
	}}
	got := output.Read(output.Process{Output: []byte(text), Tests: []string{"TestA"}, ExitCode: 2, Root: "/my ws"})
	if diff := cmp.Diff(want, got[0].Verdict); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
