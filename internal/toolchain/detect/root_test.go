package detect

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindRoot(t *testing.T) {
	for files, want := range map[string]string{
		"a/b/go.mod":                          "a/b",
		"a/b/go.mod a/.git":                   "a",
		"a/b/go.mod a/b/.git a/go.work":       "a",
		"a/b/go.mod a/.git a/b/assay.toml":    "a/b",
		"a/b/go.mod a/b/.git a/assay.toml":    "a/b",
		"a/b/go.mod a/assay.toml":             "a",
		"a/b/go.mod a/b/c/assay.toml":         "a/b",
		"a/b/go.mod assay.toml .git a/b/c/.x": "a/b",
	} {
		top := t.TempDir()
		err := errors.Join(os.MkdirAll(filepath.Join(top, "a/b/c"), 0o755), os.Chmod(top, fs.ModeSticky|0o777))
		for name := range strings.FieldsSeq(files) {
			err = errors.Join(err, os.WriteFile(filepath.Join(top, name), nil, 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := FindRoot(filepath.Join(top, "a/b/c")); got != filepath.Join(top, want) {
			t.Errorf("with %s: got %s, want %s", files, got, want)
		}
	}
}
