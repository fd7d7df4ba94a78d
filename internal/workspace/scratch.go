package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/lock"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/upkeep"
)

// ownerFile marks a scratch folder as assay's. Its process holds a lock on it.
const ownerFile = "assay-owner"

func scratchPrefix() string { return machine.ScratchPrefix + strconv.Itoa(os.Getuid()) + "-" }

// newScratch makes a temporary folder, and holds its lock.
func newScratch() (dir string, unlock func(), err error) {
	if dir, err = os.MkdirTemp(machine.Scratch(), scratchPrefix()); err != nil {
		return "", nil, err
	}
	// The marker gets its name once it is locked, so no sweep takes a live folder.
	unnamed := filepath.Join(dir, "owner")
	// Under a set-group-id folder the go command would copy binaries into place.
	if err = errors.Join(os.Chmod(dir, 0o700), os.WriteFile(unnamed, nil, 0o600)); err == nil {
		unlock, err = lock.Try(unnamed, lock.Exclusive)
	}
	if err == nil {
		if err = os.Rename(unnamed, filepath.Join(dir, ownerFile)); err == nil {
			return dir, unlock, nil
		}
		unlock()
	}
	return "", nil, errors.Join(err, store.RemoveTree(dir))
}

// Sweep removes the scratch folders of this user's processes that were killed.
func (w *Workspace) Sweep() {
	parent := filepath.Dir(w.Scratch)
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

// ToolFolder returns a folder for a tool's own cache, which lasts between runs. It is
// this checkout's, since tools tell files apart by their paths and times.
func (w *Workspace) ToolFolder(name string) (string, error) {
	return upkeep.ToolFolder(w.Store.Dir(), cas.Join(w.Root, name))
}

// TakeTurn waits until no other process, or goroutine, has the turn of that name in this checkout.
func (w *Workspace) TakeTurn(ctx context.Context, name string) (release func(), err error) {
	// patience bounds the wait for a process that has the turn and gives no sign of life.
	const patience = 10 * time.Second
	dir, err := w.ToolFolder("turns")
	if err != nil {
		return func() {}, nil //nolint:nilerr // A store that cannot be written costs no more than caching.
	}
	release, err = lock.TurnAt(ctx, filepath.Join(dir, cas.Join(name).String()), patience)
	if errors.Is(err, lock.ErrHeld) {
		return nil, event.Errorf(event.LockHeld, "another assay process holds the lock for %s, and seems to be suspended", name).WithHelp("resume or end that process")
	}
	return release, err
}
