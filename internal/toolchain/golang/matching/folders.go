package matching

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/workspace"
)

// NamedIn lists a module's folders that the target names one by one.
func (t Target) NamedIn(module string) []string {
	named := t.named
	if t.Paths == nil && !t.Below && gocmd.HasGoFiles(t.Dir) {
		named = []string{t.Dir}
	}
	return slices.DeleteFunc(slices.Clone(named), func(dir string) bool { return gocmd.ModuleOf(dir) != module })
}

// PatternsFor returns what to ask `go list` for the targets in a module: their
// folders one by one, or with useWildcard ./... and only those that it misses.
func PatternsFor(module string, targets []Target, useWildcard bool) (patterns []string, err error) {
	if useWildcard {
		patterns = []string{"./..."}
	}
	for _, target := range targets {
		dirs, err := target.foldersIn(module, useWildcard)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			patterns = append(patterns, gocmd.Dotted(module, dir))
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns), nil
}

// foldersIn lists a module's folders with Go files that the target may take in.
// With onlyHidden, it need not list those that ./... finds.
func (t Target) foldersIn(module string, onlyHidden bool) ([]string, error) {
	found := slices.DeleteFunc(t.NamedIn(module), func(dir string) bool { return onlyHidden && !gocmd.IsHiddenIn(module, dir) })
	top, lines := module, gocmd.IgnoredIn(module)
	if t.Paths == nil && workspace.Within(module, t.Dir) {
		top = t.Dir
	}
	fixed, wild, _ := strings.Cut(t.Text, "...")
	intoVendor := t.Folders != nil && strings.Contains(wild, "/vendor/")
	if !t.Below || onlyHidden && !intoVendor && !gocmd.IsHiddenIn(module, top) {
		return found, nil
	}
	// The go command passes over a pattern's own folder too, unless that is . or ..
	if start, _ := filepath.Split(fixed); t.Folders != nil && top != module {
		if name := filepath.Base(filepath.Clean(start)); !isLocal(name) && gocmd.SkipsFolder(name) || gocmd.Ignores(lines, module, top) {
			return found, nil
		}
	}
	if gocmd.Ignores(lines, module, top) {
		lines = nil // The user is in that folder, or has named it.
	}
	err := filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return event.Errorf(event.BuildFailed, "cannot look for the packages of %s: %v", t.Text, err).
				WithHelp("make the folder readable, or name it in an ignore line of go.mod")
		case !entry.IsDir():
			return nil
		case dir != top && (gocmd.SkipsFolder(entry.Name()) || gocmd.Ignores(lines, module, dir) || gocmd.IsModule(dir)):
			return fs.SkipDir
		case gocmd.HasGoFiles(dir) && (t.Paths != nil || t.Holds(dir, "")):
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
		switch {
		case entry == nil || !entry.IsDir() || path == dir:
		case gocmd.SkipsFolder(entry.Name()) || entry.Name() == "node_modules":
			return fs.SkipDir
		case gocmd.IsModule(path):
			found = append(found, path)
			return fs.SkipDir
		case gocmd.HidesFolders(entry.Name()):
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// FolderOfRefused finds a package that the go command lists with only an error,
// as it does where a folder's name cannot be in an import path. It may return "".
func FolderOfRefused(module, name string) string {
	dir := filepath.Join(module, name)
	if !isLocal(name) {
		dir = readMainModule(module).folderOf(name)
	}
	if !gocmd.HasGoFiles(dir) {
		return ""
	}
	return dir
}
