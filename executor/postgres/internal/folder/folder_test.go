package folder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/lock"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t *testing.T, store Templates, name string) Template {
	t.Helper()
	data := t.TempDir()
	check(t, errors.Join(os.Mkdir(filepath.Join(data, "empty"), 0o700), os.WriteFile(filepath.Join(data, "table"), []byte("rows"), 0o600)))
	template, err := store.Add(t.Context(), cas.Join(name), data)
	check(t, err)
	return template
}

func has(store Templates, name string) bool {
	template, ok := store.Open(cas.Join(name))
	if ok {
		template.Release()
	}
	return ok
}

func TestDamageIsAMiss(t *testing.T) {
	rewrite := func(text string) func(string) error {
		return func(data string) error {
			fresh := filepath.Join(data, "fresh")
			return errors.Join(os.WriteFile(fresh, []byte(text), 0o600), os.Rename(fresh, filepath.Join(data, "table")))
		}
	}
	for name, c := range map[string]struct {
		change func(data string) error
		intact bool
	}{
		"restored":  {rewrite("rows"), true},
		"rewritten": {rewrite("ROWS"), false},
		"no file":   {func(data string) error { return os.Remove(filepath.Join(data, "table")) }, false},
		"no folder": {func(data string) error { return os.Remove(filepath.Join(data, "empty")) }, false},
		"no seal":   {func(data string) error { return os.Remove(filepath.Join(data, "../seal")) }, false},
	} {
		store := Templates(t.TempDir())
		template := add(t, store, "a")
		template.Release()
		check(t, c.change(template.Data))
		if has(store, "a") != c.intact {
			t.Errorf("%s: want intact = %v", name, c.intact)
		}
		add(t, store, "a").Release()
	}
}

func TestOldTemplatesGoUnlessInUse(t *testing.T) {
	store := Templates(t.TempDir())
	defer add(t, store, "in use").Release()
	for i := range keptTemplates + 1 {
		add(t, store, fmt.Sprint(i)).Release()
	}
	if has(store, "0") || !has(store, "1") || !has(store, "in use") {
		t.Error("the wrong templates are left")
	}
}

func TestSweepTakesOnlyWhatADeadRunMade(t *testing.T) {
	parent := t.TempDir()
	living, err := NewScratch(parent)
	check(t, err)
	dead, err := NewScratch(parent)
	check(t, err)
	dead.unlock()
	lookalike := filepath.Join(parent, scratchPrefix+"notes")
	check(t, os.Mkdir(lookalike, 0o700))
	Sweep(parent)
	for path, stays := range map[string]bool{living.Path: true, dead.Path: false, lookalike: true} {
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("%s: %v", path, err)
		}
	}
	check(t, living.Remove())
}

func TestASuspendedBuilderHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, key := Templates(t.TempDir()), cas.Join("a")
		path := filepath.Join(string(store), "locks", key.String()[:1])
		check(t, os.MkdirAll(path, 0o700))
		resume, err := lock.Try(path, lock.Exclusive)
		check(t, err)
		defer resume()
		unlock, err := store.Lock(t.Context(), key)
		check(t, err)
		defer unlock()
		inUse := add(t, store, "a")
		defer inUse.Release()
		before, err := os.Stat(inUse.Data)
		check(t, err)

		add(t, store, "a").Release() // The first builder goes on.
		if after, err := os.Stat(inUse.Data); err != nil || !os.SameFile(before, after) {
			t.Errorf("the template in use was replaced (%v)", err)
		}
	})
}
