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
	sliceRace  = flag.Bool("slice.race", false, "vary -race too, which compiles the standard library again")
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
	c, err := Open(t.Context(), options)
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
	t.Run("is caught when --affected selects nothing", func(t *testing.T) {
		t.Parallel()
		blind := script(t, fmt.Sprintf(`case "$*" in *--affected*) echo {} ;; *) exec '%s' "$@" ;; esac`, assay))
		records := campaign(t, Options{Assay: blind, Source: generate(t, 1), Seed: 1, Kinds: []edit.Kind{"go-build"}, Variants: []Variant{AffectedWarm}}, 2)
		if totals := Sum(records); totals.WrongPasses != 1 || !has(records[len(records)-1].Findings, WrongPass) {
			t.Errorf("want a wrong pass for the toggle, and none for its preparation: %+v", records)
		}
	})
}

func agrees(t *testing.T, assay string, seed uint64) {
	options := Options{Assay: assay, Source: generate(t, seed), Seed: seed, Work: seed%2 == 0}
	if !*sliceRace {
		options.Variants = slices.DeleteFunc(Variants(), func(v Variant) bool { return v == Race })
	}
	records := campaign(t, options, *sliceEdits)
	for _, r := range records {
		if len(r.Findings) > 0 {
			patch, _ := os.ReadFile(filepath.Join(r.Evidence, "edit.patch"))
			t.Errorf("step %d, %+v, %s: %v\n%s", r.Step, r.Command, r.Edit, r.Findings, patch)
		}
	}
	var table strings.Builder
	_ = WriteTables(&table, records) // A builder never fails.
	t.Log("\n" + table.String())
	totals := Sum(records)
	if totals.Broke*4 < totals.Edits {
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
	records := campaign(t, Options{Assay: replay, Source: source, Seed: 1, Kinds: []edit.Kind{"condition"}, Variants: []Variant{Plain}}, 1)
	stale := records[len(records)-1]
	if !has(stale.Findings, WrongPass) || !stale.Broke || Sum(records).WrongPasses != 1 {
		t.Fatalf("no stale pass in %+v", records)
	}
	if now, err := tree.Read(source); err != nil || tree.Patch(unedited, now) != "" {
		t.Fatalf("the campaign changed its source (%v)", err)
	}

	for binary, want := range map[string]int{replay: 1, assay: 0} {
		var again []Record
		err := Replay(t.Context(), binary, stale.Evidence, func(r Record) error {
			again = append(again, r)
			return nil
		})
		if totals := Sum(again); err != nil || totals.Broke != 1 || totals.WrongPasses != want {
			t.Errorf("replayed with %s: got %+v, %v", binary, again, err)
		}
	}

	command(t, source, "git", "apply", filepath.Join(stale.Evidence, "edit.patch"))
	id := testID(stale.Findings[0].Test)
	check := exec.CommandContext(t.Context(), "go", "test", "-run", id.name(), id.dir())
	check.Dir = source
	if out, _ := check.CombinedOutput(); !strings.Contains(string(out), "--- FAIL: "+id.name()) {
		t.Errorf("the patch does not break %s:\n%s", id.name(), out)
	}
}

func TestResumeCountsOnlyItsOwnEdits(t *testing.T) {
	version, err := exec.CommandContext(t.Context(), "go", "env", "GOVERSION").Output()
	if err != nil {
		t.Fatal(err)
	}
	own := Setting{Module: "example.com/shop1", Seed: 1, Go: strings.TrimSpace(string(version))}
	c, err := Open(t.Context(), Options{Source: generate(t, 1), Seed: 1, Earlier: []Record{
		{Setting: own, Kind: Baseline, Built: true},
		{Setting: own, Step: 1, Kind: "tag", Edit: "first", Built: true},
		{Setting: own, Step: 2, Kind: Undo, Built: true},
		{Setting: own, Step: 2, Kind: "type", Edit: "second"},
		{Setting: Setting{Module: own.Module, Seed: 2, Go: own.Go}, Step: 7, Kind: "tag", Built: true},
		{Setting: Setting{Module: own.Module, Seed: 1, Go: "go1.1"}, Step: 8, Kind: "tag", Built: true},
		{Setting: Setting{Module: "example.com/other", Seed: 1, Go: own.Go}, Step: 9, Kind: "tag", Built: true},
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
	c, err := Open(t.Context(), Options{Assay: script(t, "echo '{}'"), Variants: []Variant{Plain}, Source: generate(t, 1), Evidence: t.TempDir()})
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
