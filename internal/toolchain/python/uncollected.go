package python

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// holdsTests is stricter with a file whose name does not say so, which may only
// hold a base class for others.
func (f testFile) holdsTests() bool {
	content := text(f.path)
	if f.unnamed {
		return strings.HasPrefix(content, "def test_") || strings.Contains(content, "\ndef test_")
	}
	return strings.Contains(content, "def test")
}

// warnUncollected names the files with tests that no unit stands for. ignored
// lists the files and folders that the project has told its runner to leave out.
func warnUncollected(steps toolchain.Steps, p toolchain.Project, files []testFile, units []toolchain.Unit, ignored []string, tool, help string) {
	known := map[string]bool{}
	for _, u := range units {
		known[u.File] = true
	}
	for _, name := range ignored {
		known[absolute(p.Dir, name)] = true
	}
	for _, f := range files {
		path := f.path
		for !known[path] && len(path) > len(p.Dir) {
			path = filepath.Dir(path)
		}
		if !known[path] && filepath.Base(f.path) != initFile && !isSample(strings.TrimPrefix(f.path, p.Dir)) && f.holdsTests() {
			d := event.Warnf(event.NotCollected, "%s does not collect this file, so its tests do not run", tool).WithHelp(help)
			d.File = f.path
			steps.Warn(d)
		}
	}
}

// isSample reports whether a path leads through a folder of tests' inputs.
func isSample(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return slices.Contains([]string{"data", "examples", "fixtures", "resources", "samples"}, name)
	})
}
