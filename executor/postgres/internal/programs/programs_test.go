package programs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func program(t *testing.T, path, body string) {
	t.Helper()
	_ = os.Remove(path)
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755)))
}

func install(t *testing.T, prefix, version string) Bin {
	bin := Bin(filepath.Join(prefix, "bin"))
	program(t, bin.Path("postgres"), "echo 'postgres (PostgreSQL) "+version+"'")
	program(t, bin.Path("initdb"), "")
	return bin
}

func TestSearchOrder(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	defer func(saved []string) { layouts = saved }(slices.Clone(layouts))
	layouts = []string{dir + "/opt/postgresql*/bin"}
	t.Setenv("PATH", dir+"/path")
	t.Setenv("CONDA_PREFIX", dir+"/conda")
	finds := func(setting string, want Bin) {
		t.Helper()
		if got, err := Find(setting); got != want || (err == nil) != (want != "") {
			t.Errorf("found %q, %v; want %q", got, err, want)
		}
	}
	finds("", "")
	configured := install(t, dir+"/configured", "15")
	program(t, dir+"/path/pg_config", "echo "+string(configured))
	finds("", configured)
	install(t, dir+"/opt/postgresql@9.6", "9.6")
	finds("", install(t, dir+"/opt/postgresql@16", "16"))
	finds("", install(t, dir+"/conda", "15"))
	linked := install(t, dir+"/linked", "15")
	check(t, os.Symlink(linked.Path("postgres"), dir+"/path/postgres"))
	finds("", linked)
	finds(string(configured), configured)
	finds(dir, "")
}

func TestDescribeFollowsTheInstallation(t *testing.T) {
	prefix, memo := t.TempDir(), t.TempDir()
	describe := func() Description {
		d, err := Bin(prefix+"/bin").Describe(t.Context(), memo)
		check(t, err)
		return d
	}
	install(t, prefix, "15.1")
	program(t, prefix+"/share/postgres.bki", "")
	before := describe()
	program(t, prefix+"/share/extension/vector--0.8.sql", "")
	if describe().Extensions == before.Extensions {
		t.Error("a new extension went unnoticed")
	}
	install(t, prefix, "15.10")
	if after := describe(); before.Version != "15.1" || after.Version != "15.10" {
		t.Errorf("%q became %q", before.Version, after.Version)
	}
	if _, err := install(t, prefix, "12.9").Describe(t.Context(), memo); err == nil {
		t.Error("version 12 was accepted")
	}
}
