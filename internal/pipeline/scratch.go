package pipeline

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// ownerFile marks a scratch folder as assay's. Its session holds a lock on it.
const ownerFile = "assay-owner"

// scratch is a session's temporary folder.
type scratch struct {
	dir   string
	owner *os.File
}

func scratchPrefix() string { return "assay-" + strconv.Itoa(os.Getuid()) + "-" }

// newScratch honours GOTMPDIR, which users set where /tmp cannot run programs.
func newScratch() (*scratch, error) {
	parent, err := filepath.Abs(cmp.Or(os.Getenv("GOTMPDIR"), os.TempDir()))
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, scratchPrefix())
	if err != nil {
		return nil, err
	}
	// The marker gets its name once it is locked, so no sweep takes a live folder.
	owner, err := os.CreateTemp(dir, "")
	if err == nil {
		// Under a set-group-id folder the go command would copy binaries into place.
		err = errors.Join(os.Chmod(dir, 0o700), syscall.Flock(int(owner.Fd()), syscall.LOCK_EX), os.Rename(owner.Name(), filepath.Join(dir, ownerFile)))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &scratch{dir, owner}, nil
}

func (s *scratch) remove() error { return errors.Join(removeTree(s.dir), s.owner.Close()) }

// sweep removes the scratch folders of this user's sessions that were killed.
func (s *scratch) sweep() {
	parent := filepath.Dir(s.dir)
	names, _ := fs.Glob(os.DirFS(parent), scratchPrefix()+"*")
	for _, name := range names {
		dir := filepath.Join(parent, name)
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			continue
		}
		owner, err := os.Open(filepath.Join(dir, ownerFile))
		if err != nil {
			continue
		}
		if syscall.Flock(int(owner.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = removeTree(dir) // The next sweep tries again.
		}
		_ = owner.Close()
	}
}

// removeTree also removes folders that a test made read-only.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what is left.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
