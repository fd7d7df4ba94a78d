package engine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

func TestAJobRunsOnlyWhenNoResultHolds(t *testing.T) {
	t.Setenv("ASSAY_CACHE_DIR", t.TempDir())
	root := t.TempDir()
	w, err := workspace.Open(root, root, workspace.Off)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = w.Close() }()
	e := &Engine{Workspace: w, Scope: trace.Scope{Root: root, Memo: w.Memo}, Saw: func(*trace.View) {}, Tell: func(d ...event.Diagnostic) { t.Errorf("told %v", d) }}

	// The job copies its one input to its result.
	input := filepath.Join(root, "input")
	type fault struct {
		err       error
		objection string
	}
	for i, step := range []struct {
		text  string
		fresh bool
		fault fault
		ran   bool
	}{
		{text: "a", ran: true},
		{text: "a"},
		{text: "b", ran: true},
		{text: "a"},
		{text: "a", fresh: true, ran: true},
		{text: "a", fresh: true, fault: fault{err: errors.New("broke")}, ran: true},
		{text: "a", ran: true}, // The error removed the result that it contradicts,
		{text: "b"},            // and no other.
		{text: "c", fault: fault{objection: "unsure"}, ran: true},
		{text: "c", ran: true},
		{text: "c"},
	} {
		if err := os.WriteFile(input, []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		entry := &Entry{Action: actions.Action{Name: "copy", Settings: actions.NewSettings(nil)}, State: e.State(&environ.Environment{}), Fresh: step.fresh}
		got, ran := "", false
		err := e.Do(t.Context(), Job{
			Entry: entry, Turn: "copy",
			Reuse: func(bool) (bool, error) {
				got = string(entry.Answer.Result.Report)
				return true, nil
			},
			Run: func() (*Run, error) {
				got, ran = step.text, true
				seen := trace.Observation{Level: sandbox.Namespaces}
				seen.Started, seen.Accesses = time.Now().Add(time.Hour), []sandbox.Access{{Path: input, Ops: sandbox.Read}}
				return &Run{Result: actions.Result{Report: []byte(got)}, Processes: []trace.Observation{seen}, Objection: step.fault.objection}, step.fault.err
			},
		})
		if !errors.Is(err, step.fault.err) || ran != step.ran || got != step.text {
			t.Fatalf("step %d: got %q, ran %t, error %v", i, got, ran, err)
		}
	}
}
