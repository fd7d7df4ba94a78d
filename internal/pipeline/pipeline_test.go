package pipeline

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestShardsAreCompleteDisjointAndEven(t *testing.T) {
	const tests, shards = 4000, 4
	total := 0
	for index := range shards {
		size := 0
		for i := range tests {
			if (Shard{index + 1, shards}).holds(fmt.Sprintf("./p:Test%d", i)) {
				size++
			}
		}
		if total += size; size < tests/shards*9/10 {
			t.Errorf("shard %d has %d tests", index+1, size)
		}
	}
	if total != tests {
		t.Errorf("the shards hold %d tests", total)
	}
}

func TestReportsSurviveTheStore(t *testing.T) {
	failure := &event.Failure{Code: event.Fault, Message: "m", Expected: new(""), Frames: []event.Frame{{Function: "f", File: "a.go", Line: 3}}}
	want := []report{
		{verdict: event.Verdict{Name: "TestA", Status: event.Passed, DurationMS: 4}, kind: "unit"},
		{
			verdict: event.Verdict{Name: "TestB", Status: event.Failed, Failure: failure, Subtests: []event.Verdict{{Name: "TestB/x", SkipReason: "no"}}},
			hints:   []event.Hint{{Code: event.HintWrite}}, variables: []string{"A"}, attachments: []event.Attachment{{Title: "t"}},
		},
	}
	data := encodeReports(want...)
	if got := decodeReports(data, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for size := range len(data) {
		if decodeReports(data[:size], 2) != nil {
			t.Errorf("%d of %d bytes were accepted", size, len(data))
		}
	}
}

func TestWorkerWhoseDatabaseReadFilesIsDoubted(t *testing.T) {
	var x execution
	x.database.Unobserved = "a statement has the PostgreSQL server read a file"
	if got := new(run).doubt(&x); got != x.database.Unobserved {
		t.Errorf("got %q", got)
	}
}
