package pipeline

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestSecretsAreKnownByNameOrForm(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"GITHUB_TOKEN", "abcd1234"}:                   "[redacted]",
		{"aws_access_key_id", "abcd1234"}:              "[redacted]",
		{"KEYBOARD", "dvorak"}:                         "dvorak",
		{"USE_AUTH", "1"}:                              "1",
		{"URL", "postgres://app:p%40ss-word@db/app"}:   "postgres://app:[redacted]@db/app",
		{"URL", "postgres://db/app?password=abcd1234"}: "postgres://db/app?password=[redacted]",
		{"DSN", "host=db password='abcd1234'"}:         "host=db password='[redacted]'",
		{"DSN", "host=db password='two words99'"}:      "host=db password='[redacted]'",
		{"DSN", `password = 'it\'s mine' host=db`}:     "password = '[redacted]' host=db",
		{"DSN", "Host=db;Password=two words;Port=1"}:   "Host=db;Password=[redacted];Port=1",
		{"DSN", "user:p@ss/word@tcp(db)/x"}:            "user:[redacted]@tcp(db)/x",
		{"DSN", "user:abcd1234@/x"}:                    "user:[redacted]@/x",
		{"URL", "jdbc:mysql://user:abcd1234@db/x"}:     "jdbc:mysql://user:[redacted]@db/x",
		{"URL", "https://example.com/@scope/x"}:        "https://example.com/@scope/x",
		{"IMAGE", "redis:latest@sha256:12ab"}:          "redis:latest@sha256:12ab",
	} {
		e := &environment{secrets: newRedactor(map[string]string{pair[0]: pair[1]})}
		if got := e.redact(pair[1]); got != want {
			t.Errorf("%s: got %q, want %q", pair[0], got, want)
		}
	}
}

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
