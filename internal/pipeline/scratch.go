package pipeline

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/assay-build/assay/internal/lock"
	"github.com/assay-build/assay/internal/store"
)

// ownerFile marks a scratch folder as assay's. Its session holds a lock on it.
const ownerFile = "assay-owner"

// scratch is a session's temporary folder.
type scratch struct {
	dir    string
	unlock func()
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
	s, unnamed := &scratch{dir, func() {}}, filepath.Join(dir, "owner")
	// Under a set-group-id folder the go command would copy binaries into place.
	if err := errors.Join(os.Chmod(dir, 0o700), os.WriteFile(unnamed, nil, 0o600)); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	unlock, err := lock.Try(unnamed, lock.Exclusive)
	if err == nil {
		s.unlock, err = unlock, os.Rename(unnamed, filepath.Join(dir, ownerFile))
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

func (s *scratch) remove() error {
	defer s.unlock()
	return store.RemoveTree(s.dir)
}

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
		if unlock, err := lock.Try(filepath.Join(dir, ownerFile), lock.Exclusive); err == nil {
			_ = store.RemoveTree(dir) // The next sweep tries again.
			unlock()
		}
	}
}
