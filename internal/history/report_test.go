package history

import (
	"reflect"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestReportsSurviveTheStore(t *testing.T) {
	failure := &event.Failure{Code: event.Fault, Message: "m", Expected: new(""), Frames: []event.Frame{{Function: "f", File: "a.go", Line: 3}}}
	want := []Report{
		{Verdict: event.Verdict{Name: "TestA", Status: event.Passed, DurationMS: 4, Attributes: []event.Attribute{{Key: "k", Value: "v"}}}, Kind: "unit"},
		{
			Verdict: event.Verdict{Name: "TestB", Status: event.Failed, Failure: failure, Subtests: []event.Verdict{{Name: "TestB/x", SkipReason: "no"}}},
			Hints:   []event.Hint{{Code: event.HintWrite}}, Variables: []string{"A"}, Attachments: []event.Attachment{{Title: "t"}},
		},
	}
	data := Encode(want...)
	if got := Decode(data, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for size := range len(data) {
		if Decode(data[:size], 2) != nil {
			t.Errorf("%d of %d bytes were accepted", size, len(data))
		}
	}
}
