package report

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestShorteningDropsTheOutputOfPassesFirst(t *testing.T) {
	noise := strings.Repeat("    a_test.go:1: noise\n", 50)
	test := failing("./a:T", assertion("a/a_test.go", 2, "first"),
		"=== RUN   T/a\n"+noise+"=== RUN   T/b\n    a_test.go:2: first\n    a_test.go:3: second\n=== NAME  T/a\n"+noise)
	test.Subtests = []event.Verdict{{Name: "T/a", Status: event.Passed}, {Name: "T/b", Status: event.Failed, Failure: test.Failure}}
	var b strings.Builder
	NewText(&b, Options{}).Summary(summarise([]event.Test{test}), 0)
	if got := b.String(); !strings.Contains(got, "second") || strings.Contains(got, "noise") || !strings.Contains(got, "shortened") {
		t.Errorf("got:\n%s", got)
	}
}

func TestStreamGivesOutputItsType(t *testing.T) {
	for marks, want := range map[bool][]string{
		true:  {"frame", "", "", "error", "error-continue", "frame", "frame", "frame"},
		false: {"", "", "", "", "", "", ""},
	} {
		test := failing("./a:T", assertion("", 0, "x"), "=== RUN   T\n    a.go:1: log\n=== NAME  T\npart    a.go:2: x\n        y\n--- FAIL: T (0.00s)\n")
		if test.MarksErrors = marks; marks {
			test.Errors = []event.Lines{{First: 3, Count: 2, Skip: len("part")}}
		}
		var b strings.Builder
		stream := NewStream(&b, Options{})
		stream.Event(event.Finished{Test: test})
		stream.Summary(event.Summary{})
		var got []string
		for line := range strings.Lines(b.String()) {
			var e testEvent
			if err := json.Unmarshal([]byte(line), &e); err != nil {
				t.Fatal(err)
			}
			if e.Action == "output" {
				got = append(got, e.OutputType)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStreamGivesAttributes(t *testing.T) {
	var b strings.Builder
	test := event.Test{Verdict: event.Verdict{Name: "T", Status: event.Passed}, Package: "p", Output: "=== ATTR  T owner the shop\n"}
	NewStream(&b, Options{}).Event(event.Finished{Test: test})
	if want := `"Action":"attr","Package":"p","Test":"T","Key":"owner","Value":"the shop"}`; !strings.Contains(b.String(), want) {
		t.Errorf("%s lacks %s", &b, want)
	}
}
