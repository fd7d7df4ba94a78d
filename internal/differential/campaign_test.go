package differential

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/differential/edit"
	"github.com/assay-build/assay/internal/differential/tree"
)

var (
	sliceSeed  = flag.Uint64("slice.seed", 1, "the seed of the first generated module")
	sliceEdits = flag.Int("slice.edits", 8, "the edits to make to each generated module")
)

func command(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
}

func campaign(t *testing.T, options Options, edits int) []Record {
	t.Helper()
	options.Evidence = t.TempDir()
	c, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	}()
	var records []Record
	err = c.Run(t.Context(), edits, func(r Record) error {
		records = append(records, r)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// script writes a stand-in for assay.
func script(t *testing.T, body string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "assay")
	if err := os.WriteFile(name, []byte("#!/bin/sh\n"+body), 0o755); err != nil {
		t.Fatal(err)
	}
	return name
}

// TestAssay builds the real binary once for the campaigns that need it.
func TestAssay(t *testing.T) {
	if testing.Short() {
		t.Skip("builds assay and runs go test after every edit")
	}
	assay := filepath.Join(t.TempDir(), "assay")
	command(t, "../..", "go", "build", "-o", assay, "./cmd/assay")
	for seed := *sliceSeed; seed < *sliceSeed+2; seed++ {
		t.Run(fmt.Sprint("agrees with go test on module ", seed), func(t *testing.T) {
			t.Parallel()
			agrees(t, assay, seed)
		})
	}
	t.Run("is caught when it replays old verdicts", func(t *testing.T) {
		t.Parallel()
		isCaught(t, assay)
	})
}

func agrees(t *testing.T, assay string, seed uint64) {
	records := campaign(t, Options{Assay: assay, Source: generate(t, seed), Seed: seed}, *sliceEdits)
	for _, r := range records {
		if len(r.Findings) > 0 {
			before, _ := os.ReadFile(filepath.Join(r.Evidence, "before.patch"))
			patch, _ := os.ReadFile(filepath.Join(r.Evidence, "edit.patch"))
			t.Errorf("step %d, %s: %v\nbefore:\n%s\nedit:\n%s", r.Step, r.Edit, r.Findings, before, patch)
		}
	}
	var table strings.Builder
	_ = WriteTables(&table, records) // A builder never fails.
	t.Log("\n" + table.String())
	totals := Sum(records)
	if totals.Broke*3 < totals.Edits {
		t.Errorf("%d of %d edits broke a test: too few to show much", totals.Broke, totals.Edits)
	}
	if records[0].Sandbox != "none" && totals.Rerun == totals.Tests {
		t.Error("assay reused nothing, so its cache was not checked")
	}
}

func isCaught(t *testing.T, assay string) {
	replay := script(t, fmt.Sprintf(`[ -e "$0.json" ] && exec sed 's/"cached":false/"cached":true/g' "$0.json"
'%s' "$@" | tee "$0.json"`, assay))
	source := generate(t, 1)
	unedited, err := tree.Read(source)
	if err != nil {
		t.Fatal(err)
	}
	records := campaign(t, Options{Assay: replay, Source: source, Seed: 1, Kinds: []edit.Kind{"condition"}}, 1)
	stale := records[len(records)-1]
	if !has(stale.Findings, Stale) || !stale.Broke || Sum(records).Stale != 1 {
		t.Fatalf("no stale pass in %+v", records)
	}
	if now, err := tree.Read(source); err != nil || tree.Patch(unedited, now) != "" {
		t.Fatalf("the campaign changed its source (%v)", err)
	}

	command(t, source, "git", "apply", filepath.Join(stale.Evidence, "edit.patch"))
	dir, name := testID(stale.Findings[0].Test).split()
	check := exec.CommandContext(t.Context(), "go", "test", "-run", name, dir)
	check.Dir = source
	if out, _ := check.CombinedOutput(); !strings.Contains(string(out), "--- FAIL: "+name) {
		t.Errorf("the patch does not break %s:\n%s", name, out)
	}
}

func TestResumeCountsOnlyItsOwnEdits(t *testing.T) {
	const module = "example.com/shop1"
	c, err := Open(Options{Source: generate(t, 1), Seed: 1, Earlier: []Record{
		{Module: module, Seed: 1, Kind: Baseline, Built: true},
		{Module: module, Seed: 1, Step: 1, Kind: "tag", Edit: "first", Built: true},
		{Module: module, Seed: 1, Step: 2, Kind: Undo, Built: true},
		{Module: module, Seed: 1, Step: 2, Kind: "type", Edit: "second"},
		{Module: module, Seed: 2, Step: 7, Kind: "tag", Built: true},
		{Module: "example.com/other", Seed: 1, Step: 9, Kind: "tag", Built: true},
	}})
	if err != nil {
		t.Fatal(err)
	}
	if c.step != 2 || c.built != 1 || !c.editor.Made["second"] {
		t.Errorf("resumes after step %d with %d edits, having made %v", c.step, c.built, c.editor.Made)
	}
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestABaselineThatDisagreesIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("runs go test")
	}
	t.Parallel()
	c, err := Open(Options{Assay: script(t, "echo '{}'"), Source: generate(t, 1), Evidence: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(c.Run(t.Context(), 1, func(Record) error { return nil }), c.Close())
	if err == nil || !strings.Contains(err.Error(), "disagree on most tests") {
		t.Errorf("got %v", err)
	}
}

func TestAnAnswerWithoutVerdictsIsAFault(t *testing.T) {
	for _, body := range []string{"echo panic", "echo '{}'; exit 3"} {
		w := &workspace{dir: t.TempDir(), memoryMiB: 1024}
		a, err := w.ask(t.Context(), script(t, body))
		if err != nil {
			t.Fatal(err)
		}
		findings, err := judge{}.compare(t.Context(), a, newTruth("m"))
		if err != nil || !slices.Equal(classes(findings), []Class{Mismatch}) {
			t.Errorf("%s: got %v, %v", body, findings, err)
		}
	}
}
