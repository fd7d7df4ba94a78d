package output_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

const failureLimit = 128 << 10

func size(f *event.Failure) int {
	n := len(f.Message) + len(f.Diff)
	if f.Expected != nil {
		n += len(*f.Expected) + len(*f.Actual)
	}
	return n
}

func TestManySubtests(t *testing.T) {
	const count = 100_000
	var b bytes.Buffer
	b.WriteString("\x16=== RUN   T\n")
	for i := range count {
		fmt.Fprintf(&b, "\x16=== RUN   T/%d\n%s\n    a_test.go:1: got %[1]d, want 0\n\x16--- FAIL: T/%[1]d (0.00s)\n\x16=== NAME  T\n", i, strings.Repeat("x", 300))
	}
	b.WriteString("\x16--- FAIL: T (0.00s)\n\x16FAIL\n")
	reads := 0
	v := output.Read(output.Process{
		Output: b.Bytes(), Tests: []string{"T"}, ExitCode: 1,
		Locate: func(base string) string { return base },
		Source: func(string, int) string { reads++; return "" },
	})[0].Verdict
	if len(v.Subtests) != count || *v.Subtests[count-1].Failure.Actual != "99999" || reads != 1 {
		t.Errorf("got %d subtests and %d reads of the source", len(v.Subtests), reads)
	}
}

// Each of these would not end if its cost were quadratic.
func TestHugeFailuresAreBounded(t *testing.T) {
	const n = 1 << 20
	numbered := func(format string) string {
		var b strings.Builder
		for i := range n / 32 {
			fmt.Fprintf(&b, format, i)
		}
		return b.String()
	}
	for name, message := range map[string]string{
		"values":  "got:\n" + numbered("a%d\n") + "want:\n" + numbered("b%d\n"),
		"diff":    "(-got +want)\n" + numbered("-%d\n+x\n"),
		"labels":  strings.Repeat("got want ", n),
		"quotes":  strings.Repeat(`\"`, n),
		"escapes": strings.Repeat("\"\n", n),
		"markers": strings.Repeat("\x16", n),
		"slashes": "\x16=== RUN   T" + strings.Repeat("/", 4*n) + "\n",
		"runes":   strings.Repeat("界", n),
	} {
		t.Run(name, func(t *testing.T) {
			if f := failWith(message); size(f) > failureLimit || strings.ToValidUTF8(f.Message, "") != f.Message {
				t.Errorf("the failure has %d bytes, or a broken rune", size(f))
			}
		})
	}
}

func TestOneReportAmongManyTestsIsBounded(t *testing.T) {
	p := output.Process{Output: bytes.Repeat([]byte("noise\n"), 1<<20), ExitCode: 1}
	for i := range 5000 {
		p.Tests = append(p.Tests, fmt.Sprint("Test", i))
	}
	p.Output = append(p.Output, "the cause\n"...)
	total := 0
	for _, r := range output.Read(p) {
		total += len(r.Output)
		if !strings.HasSuffix(r.Output, "the cause\n") || !strings.HasSuffix(r.Verdict.Failure.Message, "the cause") {
			t.Fatalf("%s lacks the cause", r.Verdict.Name)
		}
	}
	if total > 32<<20 {
		t.Errorf("the outputs have %d bytes", total)
	}
}

func FuzzRead(f *testing.F) {
	const start, pass = "\x16=== RUN   TestA\n", "\x16--- PASS: TestA (0.00s)\n"
	f.Add(start+pass+"\x16PASS\n", uint8(0), false)
	f.Add(start+pass+"\x16=== RUN   Example\n\x16--- FAIL: Example (0.00s)\ngot:\na\nwant:\nb\n", uint8(1), false)
	f.Add(start+"\x16=== RUN   TestA/b/c\n\x16=== PAUSE TestA/b/c\n    a.go:1: f() = \"a\", want 2 (-got +want)\n        -a\n\x16--- FAIL: TestA (0.00s)\n", uint8(1), false)
	f.Add(start+"    a.go:1: \n        \tError Trace:\t/ws/a.go:1\n        \tError:\tx\n\x16--- FAIL: TestA (0.00s)\n", uint8(1), false)
	f.Add(start+"panic: test timed out after 1s\n\tTestA (1s)\n\ngoroutine 7 [sleep]:\nx.TestA()\n\t/ws/a.go:1 +0x1\ntesting.tRunner()\n\t/t.go:1\n", uint8(2), false)
	f.Add(start+"\x16--- FAIL: TestA (0.00s)\npanic: x\n\ngoroutine 7 [running]:\ntesting.tRunner.func1()\n\t/t.go:1\n", uint8(2), true)
	f.Add("[assay left out 1 bytes of output here]\n"+pass+"WARNING: DATA RACE\nRead at 0x1 by goroutine 7:\n  x.f()\n      /ws/a.go:1 +0x1\n", uint8(66), false)
	f.Fuzz(func(t *testing.T, text string, exit uint8, timedOut bool) {
		tests := []string{"TestA", "Example"}
		results := output.Read(output.Process{Output: []byte(text), Tests: tests, ExitCode: int(exit), TimedOut: timedOut, Root: "/ws"})
		anyFailed := slices.ContainsFunc(results, func(r output.Result) bool { return r.Verdict.Status == event.Failed })
		if (exit != 0 || timedOut) && !anyFailed {
			t.Errorf("no test failed:%s", outline(results))
		}
		for i, r := range results {
			v := r.Verdict
			switch {
			case v.Name != tests[i], strings.IndexByte(r.Output, output.Marker) >= 0:
				t.Errorf("got %s with output %q", v.Name, r.Output)
			case v.Status == event.Passed && !strings.Contains(text, "--- PASS: "):
				t.Errorf("%s passed without its event", v.Name)
			case (v.Status == event.Failed || v.Status == event.NotRun) != (v.Failure != nil):
				t.Errorf("%s is %s with failure %v", v.Name, v.Status, v.Failure)
			case v.Failure != nil && (v.Failure.Message == "" || size(v.Failure) > failureLimit):
				t.Errorf("%s has a failure of %d bytes", v.Name, size(v.Failure))
			}
		}
	})
}
