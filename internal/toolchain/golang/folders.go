package golang

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// hidden reports whether the go command leaves a file or folder of that name
// out of patterns and packages.
func hidden(name string) bool { return name[0] == '.' || name[0] == '_' }

// skipsFolder reports whether a wildcard passes over a folder and all below it.
func skipsFolder(name string) bool { return hidden(name) || name == "testdata" }

// hidesFolders reports whether a wildcard passes over the folders in a folder.
// One named vendor can itself be a package.
func hidesFolders(name string) bool { return skipsFolder(name) || name == "vendor" }

// ignores applies the ignore lines of a module's go.mod to one of its folders.
func ignores(lines []string, module, dir string) bool {
	return dir != module && slices.ContainsFunc(lines, func(line string) bool {
		line, fromTop := strings.CutPrefix(line, "./")
		at := strings.Index(dir[len(module):]+"/", strings.TrimSuffix(filepath.Join("/", line), "/")+"/")
		return at == 0 || at > 0 && !fromTop
	})
}

// isHiddenIn reports whether ./... in a module misses a folder, or those in it.
func isHiddenIn(module, dir string) bool {
	return dir != module && (slices.ContainsFunc(strings.Split(relative(module, dir), "/"), hidesFolders) || ignores(ignoredIn(module), module, dir))
}

func hasGoFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.IsDir() && strings.HasSuffix(entry.Name(), ".go") && !hidden(entry.Name())
	})
}

func isModule(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil && !info.IsDir()
}

// namedIn lists a module's folders that the target names one by one.
func (t Target) namedIn(module string) []string {
	named := t.named
	if t.imports == nil && !t.below && hasGoFiles(t.dir) {
		named = []string{t.dir}
	}
	return slices.DeleteFunc(slices.Clone(named), func(dir string) bool { return ModuleOf(dir) != module })
}

// patternsFor returns what to ask `go list` for the targets in a module: their
// folders one by one, or with useWildcard ./... and only those that it misses.
func patternsFor(module string, targets []Target, useWildcard bool) (patterns []string, err error) {
	if useWildcard {
		patterns = []string{"./..."}
	}
	for _, target := range targets {
		dirs, err := target.foldersIn(module, useWildcard)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			patterns = append(patterns, dotted(module, dir))
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns), nil
}

// foldersIn lists a module's folders with Go files that the target may take in.
// With onlyHidden, it need not list those that ./... finds.
func (t Target) foldersIn(module string, onlyHidden bool) ([]string, error) {
	found := slices.DeleteFunc(t.namedIn(module), func(dir string) bool { return onlyHidden && !isHiddenIn(module, dir) })
	top, lines := module, ignoredIn(module)
	if t.imports == nil && within(module, t.dir) {
		top = t.dir
	}
	fixed, wild, _ := strings.Cut(t.Text, "...")
	intoVendor := t.folders != nil && strings.Contains(wild, "/vendor/")
	if !t.below || onlyHidden && !intoVendor && !isHiddenIn(module, top) {
		return found, nil
	}
	// The go command passes over a pattern's own folder too, unless that is . or ..
	if start, _ := filepath.Split(fixed); t.folders != nil && top != module {
		if name := filepath.Base(filepath.Clean(start)); !isLocal(name) && skipsFolder(name) || ignores(lines, module, top) {
			return found, nil
		}
	}
	if ignores(lines, module, top) {
		lines = nil // The user is in that folder, or has named it.
	}
	err := filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return event.Errorf(event.BuildFailed, "cannot look for the packages of %s: %v", t.Text, err).
				WithHelp("make the folder readable, or name it in an ignore line of go.mod")
		case !entry.IsDir():
			return nil
		case dir != top && (skipsFolder(entry.Name()) || ignores(lines, module, dir) || isModule(dir)):
			return fs.SkipDir
		case hasGoFiles(dir) && (t.imports != nil || t.holds(&Package{Dir: dir})):
			found = append(found, dir)
		}
		if dir != top && entry.Name() == "vendor" && !intoVendor {
			return fs.SkipDir
		}
		return nil
	})
	return found, err
}

// modulesBelow finds the outermost modules under a folder that is in none.
func modulesBelow(dir string) []string {
	var found []string
	// A folder that cannot be read holds no module that could be built.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || !entry.IsDir() || path == dir {
			return nil
		}
		if skipsFolder(entry.Name()) || entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if isModule(path) {
			found = append(found, path)
			return fs.SkipDir
		}
		if hidesFolders(entry.Name()) {
			return fs.SkipDir
		}
		return nil
	})
	return found
}
