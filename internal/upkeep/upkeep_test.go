package upkeep

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t *testing.T, path string, size int) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, make([]byte, size), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestEveryPartCountsTowardsOneCap(t *testing.T) {
	t.Setenv(capVariable, "1M")
	dir, keeper := t.TempDir(), new(Keeper)
	cache := must(actions.Open(dir))
	old := must(ToolFolder(dir, cas.Join("old")))
	put(t, filepath.Join(old, "object"), 400<<10)
	if err := os.Chtimes(old, time.Time{}, time.Now().Add(-2*toolRest)); err != nil {
		t.Fatal(err)
	}
	for round := range byte(8) {
		var batch actions.Batch
		output := append(make([]byte, 200<<10), round)
		batch.SetLast("checkout", string('a'+round), actions.Last{Result: actions.Result{Files: []actions.File{{Name: "output", Data: output}}}}, nil)
		if err := cache.Commit(&batch); err != nil {
			t.Fatal(err)
		}
		put(t, filepath.Join(dir, ProgramsFolder, cas.Sum(output).String()), 300<<10)
		notices := must(keeper.AfterRun(dir, cache, true))
		if usage := must(Do(Measure, dir, cache, 0)); usage.Bytes > 1<<20 || usage.Programs == 0 || notices != nil {
			t.Fatalf("round %d: %+v, %v", round, usage, notices)
		}
	}
	// A lower cap holds even after a run that added nothing.
	t.Setenv(capVariable, "256k")
	must(keeper.AfterRun(dir, cache, false))
	if usage := must(Do(Measure, dir, cache, 0)); usage.Bytes > 256<<10 {
		t.Errorf("got %+v", usage)
	}
}

func TestCapThatIsTooSmallIsSaidOnce(t *testing.T) {
	t.Setenv(capVariable, "100k")
	dir, keeper := t.TempDir(), new(Keeper)
	cache := must(actions.Open(dir))
	object := filepath.Join(must(ToolFolder(dir, cas.Join("in use"))), "object")
	put(t, object, 200<<10)
	notices := append(must(keeper.AfterRun(dir, cache, true)), must(keeper.AfterRun(dir, cache, true))...)
	if _, err := os.Stat(object); err != nil || len(notices) != 1 || notices[0].Code != event.StoreOverCap {
		t.Errorf("got %v, %v", notices, err)
	}
}
