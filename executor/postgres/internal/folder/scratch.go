// Package folder looks after PostgreSQL's folders on disk: the templates that
// are kept between runs, and the scratch folders that last for one. A lock on a
// folder says that a living process uses it.
package folder

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/assay-build/assay/internal/lock"
)

const (
	scratchPrefix = "assay-pg-"
	// marker is written once the lock is held, and only by this package.
	marker = "made-by-assay"
)

// Scratch is a folder that is removed by its maker, or else by a later Sweep.
type Scratch struct {
	Path   string
	unlock func()
}

// NewScratch makes a folder in parent, which others may pass but not list.
func NewScratch(parent string) (*Scratch, error) {
	parent, err := filepath.EvalSymlinks(parent)
	if err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
		return nil, err
	}
	s := &Scratch{Path: path}
	if s.unlock, err = lock.Try(path, lock.Exclusive); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	if err := errors.Join(os.WriteFile(filepath.Join(path, marker), nil, 0o600), os.Chmod(path, 0o711)); err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

// Remove takes the marker last, so that a sweep can finish an interrupted job.
func (s *Scratch) Remove() error {
	defer s.unlock()
	entries, err := os.ReadDir(s.Path)
	for _, entry := range entries {
		if entry.Name() != marker {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.Path, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(s.Path)
}

// Sweep removes this user's scratch folders in parent whose makers are gone.
// What it cannot remove waits for the next sweep.
func Sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), scratchPrefix) || !entry.IsDir() {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if !mine(path) || !mine(filepath.Join(path, marker)) {
			continue
		}
		if unlock, err := lock.Try(path, lock.Exclusive); err == nil {
			_ = (&Scratch{path, unlock}).Remove()
		}
	}
}

func mine(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
