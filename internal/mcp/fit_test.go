package mcp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report"
)

func tests(count int, status event.Status, output string) (made []event.Test) {
	for i := range count {
		name := fmt.Sprintf("Test_%s_%d", status, i)
		made = append(made, event.Test{ID: ".:" + name, Verdict: event.Verdict{Name: name, Status: status}, Output: output})
	}
	return made
}

// fitted returns an answer's last diagnostic too, and checks the answer's size.
func fitted(t *testing.T, all []event.Test, diagnostics []event.Diagnostic) (e report.Envelope[summary], last event.Diagnostic) {
	t.Helper()
	e.Data.Tests = all
	if e.Diagnostics = fill(diagnostics, func(p *page) { fitSummary(p, &e.Data) }); size(e) > answerLimit {
		t.Errorf("the answer has %d bytes", size(e))
	}
	if len(e.Diagnostics) > 0 {
		last = e.Diagnostics[len(e.Diagnostics)-1]
	}
	return e, last
}

func TestASmallAnswerHasItsFailuresAlone(t *testing.T) {
	e, _ := fitted(t, slices.Concat(tests(3, event.Passed, ""), tests(1, event.Failed, "boom")), nil)
	if len(e.Data.Tests) != 1 || e.Data.Tests[0].Output != "boom" || len(e.Diagnostics) != 0 {
		t.Errorf("got %+v", e)
	}
}

func TestWhatIsLeftOutIsCounted(t *testing.T) {
	diagnostics := append(slices.Repeat([]event.Diagnostic{event.Warnf(event.Finding, "unused")}, 5000), event.Errorf(event.BuildFailed, "broken"))
	e, last := fitted(t, slices.Concat(tests(5000, event.Passed, ""), tests(500, event.Failed, strings.Repeat("\x00<", 100))), diagnostics)
	want := fmt.Sprintf("left out of this answer: %d failed tests, %d diagnostics", 500-len(e.Data.Tests), 5001-(len(e.Diagnostics)-1))
	if last.Message != want || len(e.Data.Tests) == 0 || e.Diagnostics[0].Message != "broken" {
		t.Errorf("got %q, want %q, with %d tests after %+v", last.Message, want, len(e.Data.Tests), e.Diagnostics[0])
	}
}

func TestAHugeFailureIsTrimmedAndNotDropped(t *testing.T) {
	long := "start " + strings.Repeat("é", 50_000) + " end"
	huge := tests(1, event.Failed, long)
	huge[0].Failure = &event.Failure{Message: long, Expected: &long, Actual: &long, Diff: long, Frames: make([]event.Frame, 500)}
	huge[0].Subtests = append(slices.Repeat([]event.Verdict{{Status: event.Passed}}, 1000), huge[0].Verdict)
	e, last := fitted(t, huge, nil)
	if len(e.Data.Tests) != 1 || last.Code != shortened {
		t.Fatalf("got %d tests and %+v", len(e.Data.Tests), last)
	}
	got := e.Data.Tests[0]
	if size(got) > briefLimit {
		t.Errorf("the failure has %d bytes", size(got))
	}
	if !strings.HasPrefix(got.Output, "start é") || !strings.HasSuffix(got.Output, "é end") || !strings.Contains(got.Output, "bytes left out") || !utf8.ValidString(got.Output) {
		t.Errorf("the output is %q", got.Output)
	}
	if got.Subtests[0].Status != event.Failed {
		t.Error("the subtest that failed is not the first")
	}
}
