package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/differential"
)

func journal(t *testing.T, records ...differential.Record) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "journal.jsonl")
	for _, r := range records {
		if err := differential.Append(name, r); err != nil {
			t.Fatal(err)
		}
	}
	return name
}

func TestExitCodesAndTotals(t *testing.T) {
	a := differential.Setting{Module: "a"}
	sound := journal(t,
		differential.Record{Setting: a, Kind: differential.Baseline, Built: true, Tests: 10, Rerun: 10},
		differential.Record{Setting: a, Kind: "tag", Built: true, Broke: true, Tests: 10, Rerun: 4},
		differential.Record{Setting: a, Kind: differential.Undo, Built: true, Tests: 10},
		differential.Record{Setting: a, Kind: "type", Tests: 10, Rerun: 10})
	stale := journal(t,
		differential.Record{Command: differential.Command{Variant: differential.Race}, Kind: "tag", Built: true, Tests: 10, Findings: []differential.Finding{{Class: differential.WrongPass}}})
	torn := filepath.Join(t.TempDir(), "torn.jsonl")
	if err := os.WriteFile(torn, []byte(`{"module":`), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"sum", sound}, 0, "total 1 1 1 1 0 0 0 0 40%"},
		{[]string{"sum", sound, stale}, 1, "total 2 1 1 1 1 0 0 0 20%"},
		{[]string{"sum", sound, stale}, 1, "race 1 0 0 0 1 0 0 0 0%"},
		{[]string{"replay", "sh", t.TempDir()}, 2, "name the folder of one finding"},
		{[]string{"sum", torn}, 2, "torn.jsonl:1 is not a record"},
		{nil, 2, "usage:"},
		{[]string{"run", "-kinds", "tag,nonsense", "."}, 2, `"nonsense" is not a kind of edit`},
		{[]string{"run", "-assay", "sh", "-journal", sound, t.TempDir()}, 2, "has no go.mod"},
	} {
		var out strings.Builder
		code := execute(t.Context(), c.args, &out, &out)
		if code != c.code || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), c.says) {
			t.Errorf("%v: exit %d, want %d and %q:\n%s", c.args, code, c.code, c.says, &out)
		}
	}
}
