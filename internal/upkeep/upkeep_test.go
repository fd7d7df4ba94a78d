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

func TestASharedBinaryCountsOnceAndGoesWhole(t *testing.T) {
	t.Setenv(capVariable, "1M")
	dir, keeper := t.TempDir(), new(Keeper)
	cache, first := must(actions.Open(dir)), filepath.Join(dir, ProgramsFolder, cas.Join("a").String())
	put(t, first, 600<<10)
	for _, name := range []string{"b", "c"} {
		must(name, os.Link(first, filepath.Join(dir, ProgramsFolder, cas.Join(name).String())))
	}
	must(keeper.AfterRun(dir, cache, true))
	if usage := must(Do(Measure, dir, cache, 0)); usage.Programs != 3 || usage.Bytes > 1<<20 {
		t.Errorf("within the cap: %+v", usage)
	}
	if usage := must(Do(Collect, dir, cache, 500<<10)); usage.Programs != 0 {
		t.Errorf("over the cap: %+v", usage)
	}
}

func TestCompiledPackagesGoOldestFirst(t *testing.T) {
	t.Setenv(capVariable, "1M")
	dir := t.TempDir()
	cache, paths := must(actions.Open(dir)), []string(nil)
	for age := range 8 {
		name := cas.Sum([]byte{byte(age)}).String()
		paths = append(paths, filepath.Join(dir, CompiledFolder, name[:2], name))
		put(t, paths[age], 100<<10)
		must(age, os.Chtimes(paths[age], time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	must(new(Keeper).AfterRun(dir, cache, true))
	for age, path := range paths {
		if _, err := os.Stat(path); (err == nil) != (age < 3) {
			t.Errorf("the file of %d hours ago: %v", age, err)
		}
	}
	must(Do(Clean, dir, cache, 0))
	if _, err := os.Stat(paths[0]); err == nil {
		t.Error("clean left a compiled package")
	}
}
