// Package tree holds a repository's files in memory, so that a state can be
// edited, returned to and written out, whatever a test did to the disk between.
package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Tree is one state of a repository. It never changes: With and Without return
// another. Names are relative to the root and use slashes.
type Tree struct {
	entries map[string]entry
}

// entry is a file, a folder, or a link whose target is its text.
type entry struct {
	mode fs.FileMode
	text string
}

// Read loads everything under dir but Git's own files, sockets and devices.
func Read(dir string) (Tree, error) {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Tree{}, err
	}
	t := Tree{entries: map[string]entry{}}
	err = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
			return err
		case d.Name() == ".git" && d.IsDir():
			return fs.SkipDir
		case d.Name() == ".git" || d.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			return nil
		}
		t.entries[filepath.ToSlash(path[len(root)+1:])], err = readEntry(path, d)
		return err
	})
	return t, err
}

// readEntry keeps only the modes that Git does, so that a read-only source
// gives a copy that can be edited.
func readEntry(path string, d fs.DirEntry) (entry, error) {
	if d.IsDir() {
		return entry{mode: fs.ModeDir}, nil
	}
	if d.Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		return entry{fs.ModeSymlink, target}, err
	}
	info, err := d.Info()
	if err != nil {
		return entry{}, err
	}
	data, err := os.ReadFile(path)
	if info.Mode()&0o100 != 0 {
		return entry{0o755, string(data)}, err
	}
	return entry{0o644, string(data)}, err
}

// Files lists the regular files in order.
func (t Tree) Files() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.entries)), func(name string) bool {
		return !t.entries[name].mode.IsRegular()
	})
}

// Has reports whether anything has that name.
func (t Tree) Has(name string) bool {
	_, ok := t.entries[name]
	return ok
}

// Text returns a file's content, which is empty if there is no such file.
func (t Tree) Text(name string) string { return t.entries[name].text }

// With returns a tree in which the file, and the folders above it, exist.
func (t Tree) With(name, text string) Tree {
	entries := make(map[string]entry, len(t.entries)+1)
	maps.Copy(entries, t.entries)
	entries[name] = entry{max(entries[name].mode.Perm(), 0o644), text}
	for i, c := range name {
		if c == '/' {
			entries[name[:i]] = entry{mode: fs.ModeDir}
		}
	}
	return Tree{entries}
}

// Without returns a tree that lacks the file, and the folders that this empties.
func (t Tree) Without(name string) Tree {
	entries := maps.Clone(t.entries)
	delete(entries, name)
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		for other := range entries {
			if path.Dir(other) == dir {
				return Tree{entries}
			}
		}
		delete(entries, dir)
	}
	return Tree{entries}
}

// Moved returns a tree in which a file has another name.
func (t Tree) Moved(from, to string) Tree {
	moved := t.With(to, "")
	moved.entries[to] = t.entries[from]
	return moved.Without(from)
}

// Save is a way in which editors save a file.
type Save string

// The ways to save.
const (
	// InPlace keeps the file's inode and its folder's time.
	InPlace Save = "in-place"
	// ByRename writes a new file beside the old and renames it.
	ByRename Save = "by-rename"
)

// Write saves the tree in place.
func (t Tree) Write(dir string) error { return t.Save(dir, InPlace) }

// Save makes dir hold the tree, and removes whatever else Read finds there. It
// leaves alone each file that is already right.
func (t Tree) Save(dir string, how Save) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	found, err := Read(dir)
	if err != nil {
		return err
	}
	// In order, a folder or a link is dealt with before anything under it.
	for _, name := range slices.Sorted(maps.Keys(found.entries)) {
		have := found.entries[name]
		want, wanted := t.entries[name]
		if !wanted || want.mode != have.mode || (want.mode == fs.ModeSymlink && want != have) {
			if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		if have, ok := found.entries[name]; !ok || have != t.entries[name] {
			err = errors.Join(err, t.entries[name].write(filepath.Join(dir, name), how))
		}
	}
	return err
}

func (e entry) write(path string, how Save) error {
	switch e.mode {
	case fs.ModeDir:
		return os.Mkdir(path, 0o755)
	case fs.ModeSymlink:
		return os.Symlink(e.text, path)
	}
	if how == ByRename {
		return errors.Join(e.write(path+"~", InPlace), os.Rename(path+"~", path))
	}
	return os.WriteFile(path, []byte(e.text), e.mode)
}

// Patch returns what `git apply` needs to turn one tree's text files into the
// other's. It is empty when they are the same.
func Patch(from, to Tree) string {
	names := slices.Concat(from.Files(), to.Files())
	slices.Sort(names)
	var patch strings.Builder
	for _, name := range slices.Compact(names) {
		before, was := from.entries[name]
		after, is := to.entries[name]
		if before == after {
			continue
		}
		oldName, newName := "a/"+name, "b/"+name
		fmt.Fprintf(&patch, "diff --git %s %s\n", oldName, newName)
		switch {
		case !was:
			oldName = "/dev/null"
			fmt.Fprintf(&patch, "new file mode 100%o\n", after.mode)
		case !is:
			newName = "/dev/null"
			fmt.Fprintf(&patch, "deleted file mode 100%o\n", before.mode)
		}
		patch.WriteString(udiff.Unified(oldName, newName, before.text, after.text))
	}
	return patch.String()
}
