package outputs

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
)

// Stale lists, in order, the entries that the workspace lacks or has otherwise.
func (s Set) Stale(m Manifest, memo *cas.Memo) (names []string) {
	stale := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if stale[name] = stale[filepath.Dir(name)] || !holds(filepath.Join(s.Root, name), m[name], memo); stale[name] {
			names = append(names, name)
		}
	}
	return names
}

func holds(path string, want Entry, memo *cas.Memo) bool {
	info, err := os.Lstat(path)
	switch {
	case err != nil || info.Mode().Type() != want.Mode.Type():
		return false
	case info.IsDir():
		return true
	case want.Mode == fs.ModeSymlink:
		text, err := os.Readlink(path)
		return err == nil && cas.Sum([]byte(text)).String() == want.Digest
	}
	digest, err := memo.File(path)
	return err == nil && digest.String() == want.Digest && info.Mode().Perm() == want.Mode.Perm()
}

// Install makes the workspace hold an archive, and removes the rest of what the
// action made before. Each file, and each new folder, appears whole. A file that
// somebody else put in an output folder stays.
func (s Set) Install(a Archive, made []string, memo *cas.Memo) error {
	s.Remove(slices.DeleteFunc(slices.Clone(made), func(name string) bool {
		entry, kept := a.Manifest[name]
		info, err := os.Lstat(filepath.Join(s.Root, name))
		return err != nil || kept && info.IsDir() == entry.Mode.IsDir()
	}))
	// staged holds where each entry is written, and tops those that are then renamed.
	staged, tops := map[string]string{}, []string(nil)
	defer func() {
		for _, name := range tops {
			_ = os.RemoveAll(staged[name]) // It is there only after an error.
		}
	}()
	for _, name := range s.Stale(a.Manifest, memo) {
		if parent, ok := staged[filepath.Dir(name)]; ok {
			staged[name] = filepath.Join(parent, filepath.Base(name))
		} else {
			staged[name], tops = filepath.Join(s.Root, filepath.Dir(name), ".assay-"+rand.Text()), append(tops, name)
		}
		if err := write(staged[name], a.Manifest[name].Mode, a.contents[name]); err != nil {
			return err
		}
	}
	for _, name := range tops {
		path := filepath.Join(s.Root, name)
		if info, err := os.Lstat(path); err == nil && info.IsDir() != a.Manifest[name].Mode.IsDir() {
			_ = os.Remove(path) // A folder that is not empty makes the rename fail.
		}
		if err := os.Rename(staged[name], path); err != nil {
			return err
		}
	}
	return nil
}

func write(path string, mode fs.FileMode, content []byte) error {
	switch mode {
	case fs.ModeDir:
		return os.Mkdir(path, 0o777)
	case fs.ModeSymlink:
		return os.Symlink(string(content), path)
	}
	return errors.Join(os.WriteFile(path, content, 0o600), os.Chmod(path, mode))
}

// Remove takes away those of some paths that lie in the outputs and behind no
// link. A folder goes only if that leaves it empty.
func (s Set) Remove(names []string) {
	for _, name := range slices.Backward(slices.Sorted(slices.Values(names))) {
		path := filepath.Join(s.Root, name)
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
		if dir == filepath.Dir(path) && slices.ContainsFunc(s.Paths, func(output string) bool { return strings.HasPrefix(name+"/", output+"/") }) {
			_ = os.Remove(path) // It may be gone, or hold the user's files.
		}
	}
}

// Present lists what the workspace has at and below the outputs.
func (s Set) Present() (names []string) {
	for _, top := range s.Absolute() {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error { // A missing output has nothing.
			if entry != nil {
				names = append(names, strings.TrimPrefix(path, s.Root+"/"))
			}
			return nil
		})
	}
	return names
}

// Backup is what the workspace had at and below the outputs.
type Backup struct {
	archive Archive
	// unread lists what could not be copied, such as sockets.
	unread []string
}

// Back copies the outputs, before a command writes to them in place.
func (s Set) Back() Backup {
	b := Backup{archive: Archive{Manifest: Manifest{}, contents: map[string][]byte{}}}
	for _, name := range s.Present() {
		if mode, content, err := read(filepath.Join(s.Root, name)); err != nil {
			b.unread = append(b.unread, name)
		} else {
			b.archive.Manifest[name], b.archive.contents[name] = Entry{mode, cas.Sum(content).String()}, content
		}
	}
	return b
}

func read(path string) (fs.FileMode, []byte, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return 0, nil, err
	case info.IsDir():
		return fs.ModeDir, nil, nil
	case info.Mode().Type() == fs.ModeSymlink:
		text, err := os.Readlink(path)
		return fs.ModeSymlink, []byte(text), err
	case !info.Mode().IsRegular():
		return 0, nil, errors.ErrUnsupported
	}
	content, err := os.ReadFile(path)
	return info.Mode().Perm(), content, err
}

// Restore makes the outputs what they were at a backup.
func (s Set) Restore(b Backup, memo *cas.Memo) error {
	if err := s.MakeFolders(); err != nil {
		return err
	}
	return s.Install(b.archive, slices.DeleteFunc(s.Present(), func(name string) bool { return slices.Contains(b.unread, name) }), memo)
}
