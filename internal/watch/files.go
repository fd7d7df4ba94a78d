package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

// files reports the changes under a workspace, and in other folders on request.
type files struct {
	*fsnotify.Watcher
	root string
	// ignored holds the folders and files that assay itself writes.
	ignored []string
	// watched holds the folders that have a watch, as they were when they got it.
	watched map[string]fs.FileInfo
}

func newFiles(root string, ignored []string) (*files, error) {
	watcher, err := fsnotify.NewBufferedWatcher(4096)
	if err != nil {
		return nil, explain(root, err)
	}
	f := &files{Watcher: watcher, root: root, ignored: ignored, watched: map[string]fs.FileInfo{}}
	if err := f.addTree(root); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	return f, nil
}

// explain names the limit that was reached.
func explain(dir string, err error) error {
	d := event.Errorf(event.WatchBroken, "cannot watch %s: %v", dir, err)
	switch {
	case errors.Is(err, syscall.ENOSPC):
		d.Message = "cannot watch " + dir + ": this user has run out of inotify watches"
		d.Help = "raise the limit, as with `sudo sysctl fs.inotify.max_user_watches=524288`"
	case errors.Is(err, syscall.EMFILE):
		d.Help = "raise the limit, as with `sudo sysctl fs.inotify.max_user_instances=512` on Linux, or `ulimit -n` elsewhere"
	}
	return d
}

// addTree leaves out folders that are large and seldom read. One that a test
// does read is added by itself.
func (f *files) addTree(top string) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // What cannot be read, or is gone, holds nothing to watch.
		}
		if path != f.root && (f.ignores(path) || slices.Contains([]string{".git", ".hg", ".jj"}, entry.Name()) || detect.IsInstalled("/"+entry.Name()+"/")) {
			return fs.SkipDir
		}
		return f.add(path)
	})
}

func (f *files) add(dir string) error {
	if f.has(dir) {
		return nil
	}
	info, err := os.Stat(dir)
	if err == nil {
		err = f.Add(dir)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return explain(dir, err)
	}
	f.watched[dir] = info
	return nil
}

func (f *files) has(dir string) bool { return f.watched[dir] != nil }

// forget ends the watches of a folder and of all below it.
func (f *files) forget(top string) {
	for dir := range f.watched {
		if workspace.Within(top, dir) {
			delete(f.watched, dir)
			_ = f.Remove(dir) // The kernel may have dropped it already.
		}
	}
}

// renew moves a watch to the folder that now has its path, and reports whether
// a folder has come or gone. No event tells of that if the folder above has no watch.
func (f *files) renew(dir string) (changed bool, err error) {
	had := f.has(dir)
	if now, err := os.Stat(dir); err == nil && had && os.SameFile(now, f.watched[dir]) {
		return false, nil
	} else if had {
		f.forget(dir)
	}
	if dir == f.root {
		err = f.addTree(dir)
	} else {
		err = f.add(dir)
	}
	return had || f.has(dir), err
}

func (f *files) ignores(path string) bool {
	return slices.ContainsFunc(f.ignored, func(dir string) bool { return workspace.Within(dir, path) })
}

// follow keeps the watches in step with folders that come and go.
func (f *files) follow(e fsnotify.Event) error {
	if f.has(e.Name) && e.Has(fsnotify.Remove|fsnotify.Rename) {
		f.forget(e.Name)
	}
	if e.Has(fsnotify.Create) && workspace.Within(f.root, e.Name) {
		return f.addTree(e.Name)
	}
	return nil
}

// gitIsBusy reports whether git is rewriting the work tree, as in a switch of branch.
func (f *files) gitIsBusy() bool {
	dir := filepath.Join(f.root, ".git")
	if text, err := os.ReadFile(dir); err == nil { // a linked work tree
		dir = workspace.Path(f.root, strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:")))
	}
	_, err := os.Lstat(filepath.Join(dir, "index.lock"))
	return err == nil
}

// isEditorsOwn reports whether a file is one that editors and tools make on the
// way to a save.
func isEditorsOwn(path string) bool {
	name := filepath.Base(path)
	return name == "4913" || name == ".git" || name == ".DS_Store" || strings.HasPrefix(name, ".#") || strings.HasPrefix(name, "#") ||
		strings.HasSuffix(name, "~") || strings.Contains(name, "___jb_") || name[0] == '.' && strings.HasPrefix(filepath.Ext(name), ".sw")
}
