package output_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

func TestInnerTestsGiveNoVerdicts(t *testing.T) {
	const (
		passed = "\nTestInner passed\n  TestInner/real passed"
		failed = "\nTestInner failed assertion_failed: the outer one @outer\n  TestInner/real passed"
		after  = "\nTestAfterInner skipped \"itself\""
		parent = "\nTestChild failed assertion_failed: the parent @parent"
	)
	plain.check(t, []scenario{
		{"TestInner", "INNER=TestInner/inner", passed},
		{"TestInner", "INNER=TestInner", passed},
		{"TestInner", "INNER=TestInner -test.count=2", passed},
		{"TestInner", "INNER=unrelated", passed},
		{"TestInner TestAfterInner", "INNER=TestAfterInner", passed + after},
		{"TestInner", "INNER=TestInner/inner THEN=skip", "\nTestInner skipped \"no more\"\n  TestInner/real passed"},
		{"TestInner", "INNER=unrelated THEN=fail", failed},
		{"TestInner", "INNER=TestInner THEN=fail MAIN=swallow", failed},
		{"TestChild", "CHILD=fail", "\nTestChild passed"},
		{"TestChild TestAfterInner", "CHILD=exit", "\nTestChild passed" + after},
		{"TestChild", "CHILD=exit -test.count=2", "\nTestChild passed"},
		{"TestChild", "CHILD=pass THEN=fail MAIN=swallow", parent},
		{"TestChild", "CHILD=exit THEN=fail MAIN=swallow", parent},
		{"TestChild", "CHILD=fail THEN=fail", parent},
	})
}

func TestHiddenResultsAreNoPasses(t *testing.T) {
	const unknown = `TestA skipped "not known whether`
	for _, c := range []struct {
		name, text string
		exit       int
		entered    bool
		want       string
	}{
		{"silent", "", 0, true, unknown},
		{"silent from the start of the test", "\x16=== RUN   TestA\n", 0, true, unknown},
		{"only an inner test speaks", "\x16--- FAIL: TestA/inner (0.00s)\n", 0, true, unknown},
		{"never called", "", 0, false, "TestA not_run not_started"},
		{"red", "", 1, true, "TestA failed fault: the process exited with status 1 and does not say why: os.Stdout"},
		{"failed aloud", "\x16--- FAIL: TestA (0.00s)\n", 0, true, "TestA failed"},
		{"only the summary failed", "\x16=== RUN   TestA\n\x16--- PASS: TestA (0.00s)\n\x16FAIL\n", 0, true, "TestA failed fault: package testing printed FAIL"},
	} {
		got := outline(output.Read(output.Process{
			Output: []byte(c.text), Tests: []string{"TestA"}, ExitCode: c.exit, Finished: true, Entered: func(string) bool { return c.entered },
		}))
		if !strings.HasPrefix(got, "\n"+c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestMarksOfGo127(t *testing.T) {
	const text = "\x16=== RUN   T\n" +
		"    a_test.go:1: want \x1b\x16--- PASS: T (0.00s)\n" +
		"\x1b[1mbold\x1b[0m\n" +
		"\x0f    a_test.go:2: got \x1b\x1b[31m1, want 2\x1b\x0e\n        more\x0e\n" +
		"    a_test.go:3: want nothing\n" +
		"\x16--- FAIL: T (0.00s)\n\x16FAIL\n"
	got := output.Read(output.Process{Output: []byte(text), Tests: []string{"T"}, ExitCode: 1, MarksErrors: true, Locate: func(base string) string { return base }})[0]
	want := output.Result{
		Verdict: event.Verdict{Name: "T", Status: event.Failed, Errors: []event.Lines{{First: 3, Count: 2}}, Failure: &event.Failure{
			Code: event.AssertionFailed, Message: "got \x1b[31m1, want 2\x0e\nmore", File: "a_test.go", Line: 2, Expected: new("2\x0e"), Actual: new("\x1b[31m1"),
		}},
		Output: "=== RUN   T\n    a_test.go:1: want \x16--- PASS: T (0.00s)\n\x1b[1mbold\x1b[0m\n" +
			"    a_test.go:2: got \x1b[31m1, want 2\x0e\n        more\n    a_test.go:3: want nothing\n--- FAIL: T (0.00s)\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	const old = "    a_test.go:1: \x1b\x1b\x0e\n"
	if got := output.Read(output.Process{Output: []byte(old), Tests: []string{"T"}})[0].Output; got != old {
		t.Errorf("an older Go's %q became %q", old, got)
	}
}
