package pipeline

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/lock"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/store"
)

// ownerFile marks a scratch folder as assay's. Its session holds a lock on it.
const ownerFile = "assay-owner"

// scratch is a session's temporary folder.
type scratch struct {
	dir    string
	unlock func()
}

func scratchPrefix() string { return machine.ScratchPrefix + strconv.Itoa(os.Getuid()) + "-" }

func newScratch() (*scratch, error) {
	dir, err := os.MkdirTemp(machine.Scratch(), scratchPrefix())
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

// explain replaces an error by the limit of the machine that caused it, if one did.
func explain(d event.Diagnostic) event.Diagnostic {
	return machine.Explain(d, machine.Scratch())
}

// explainAll names a limit once, however many errors it caused.
func explainAll(all []event.Diagnostic) (explained []event.Diagnostic) {
	for _, d := range all {
		if d = explain(d); d.Code != event.MachineLimit || !slices.Contains(explained, d) {
			explained = append(explained, d)
		}
	}
	return explained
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
