// Package workspace is what the runs in one checkout share: its root, the store, a
// scratch folder and the sandbox's helpers. It holds no lock between runs.
package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/sandbox"
)

// Workspace is one checkout. It is safe for concurrent use.
type Workspace struct {
	// Root is its top folder, and Dir the one that targets start from. Their links are resolved.
	Root, Dir string
	Isolation Isolation
	// Scratch is a folder that Close removes.
	Scratch string
	Store   *store.Store
	Cache   *actions.Cache
	Memo    *cas.Memo
	// StoreError says why the store is a temporary one, or is nil.
	StoreError error

	// unlock gives up the lock on Scratch.
	unlock func()
	// damage says why the database was set aside, until the user has been told.
	damage atomic.Pointer[event.Diagnostic]
	// opened is the main sandbox, once it is open.
	opened    atomic.Pointer[sandbox.Sandbox]
	mu        sync.Mutex
	sandboxes map[sandbox.Level]func() (*sandbox.Sandbox, error)
}

// StoreDir returns the folder of the store that all checkouts share.
func StoreDir() (string, error) {
	if dir := os.Getenv("ASSAY_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "assay"), err
}

// WithoutStore opens a workspace that can run actions, and keeps no result.
func WithoutStore(root, dir string, isolation Isolation) (*Workspace, error) {
	w := &Workspace{Root: root, Dir: dir, Isolation: isolation, Memo: &cas.Memo{}, sandboxes: map[sandbox.Level]func() (*sandbox.Sandbox, error){}}
	var err error
	if w.Scratch, w.unlock, err = newScratch(); err != nil {
		return nil, event.Errorf(event.SandboxBroken, "cannot make a scratch folder: %v", err).WithHelp("set TMPDIR to a folder that you can write to")
	}
	return w, nil
}

// Open opens the workspace at root, for a user in dir.
func Open(root, dir string, isolation Isolation) (*Workspace, error) {
	w, err := WithoutStore(root, dir, isolation)
	if err != nil {
		return nil, err
	}
	if w.StoreError = w.openStore(StoreDir()); w.StoreError != nil {
		// An unusable store costs caching, not the run.
		if err := w.openStore(filepath.Join(w.Scratch, "store"), nil); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

func (w *Workspace) openStore(dir string, err error) error {
	if err != nil {
		return err
	}
	if w.Store, err = store.Open(dir); err != nil {
		return err
	}
	if w.Cache, err = actions.Open(dir); err != nil {
		return err
	}
	err = w.Store.View(func(tx *store.Tx) {
		_ = w.Memo.UnmarshalBinary(tx.Get(store.Notes, w.memoKey())) // Without it, files are hashed again.
	})
	if errors.Is(err, store.ErrDamaged) {
		w.damage.Store(new(event.Warnf(event.StoreUnavailable, "%v", err).WithHelp("a new one is begun, and fills as tests run")))
		return nil
	}
	return err
}

// StoreWarning words an error of the store.
func StoreWarning(err error) event.Diagnostic {
	if errors.Is(err, store.ErrDamaged) {
		return event.Warnf(event.StoreUnavailable, "%v", err)
	}
	if d, ok := machine.ExplainStore(err); ok {
		return d
	}
	return event.Warnf(event.StoreUnavailable, "the cache cannot be used: %v", err).WithHelp("set ASSAY_CACHE_DIR to a folder of its own that you can write to")
}

// TakeDamage returns, once, the notice that a damaged database was set aside.
func (w *Workspace) TakeDamage() []event.Diagnostic {
	if notice := w.damage.Swap(nil); notice != nil {
		return []event.Diagnostic{*notice}
	}
	return nil
}

func (w *Workspace) memoKey() []byte { return []byte("memo " + w.Root) }

// Save stores the digests of the files that were read, if any is new.
func (w *Workspace) Save() error {
	if err := w.Store.Refresh(); err != nil || !w.Memo.Learned() {
		return err
	}
	data, err := w.Memo.MarshalBinary()
	if err != nil {
		return err
	}
	return w.Store.Update(func(tx *store.Tx) { tx.Put(store.Notes, w.memoKey(), data) })
}

// OwnFolders lists the folders that assay itself writes to.
func (w *Workspace) OwnFolders() []string { return []string{w.Store.Dir(), w.Scratch} }

// Name spells a path for a report.
func (w *Workspace) Name(path string) string { return Name(w.Root, path) }

// Diagnose takes joined errors apart, and spells their files from the root.
func (w *Workspace) Diagnose(err error) (all []event.Diagnostic) {
	if joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err); ok {
		for _, part := range joined.Unwrap() {
			all = append(all, w.Diagnose(part)...)
		}
		return all
	}
	d := event.Diagnose(err)
	d.File = w.Name(d.File)
	return []event.Diagnostic{d}
}

// Close ends the helpers and removes the scratch folder. No run may be active.
func (w *Workspace) Close() error {
	var failures []error
	for _, open := range w.sandboxes {
		if box, err := open(); err == nil {
			failures = append(failures, box.Close())
		}
	}
	defer w.unlock()
	if err := store.RemoveTree(w.Scratch); err != nil {
		failures = append(failures, fmt.Errorf("cannot remove %s: %w", w.Scratch, err))
	}
	return errors.Join(failures...)
}
