// Package pipeline is one run: plan, look up, build, run, record. It holds the
// only copy of that loop. Faces start runs on a Session and consume the events.
package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/internal/upkeep"
	"github.com/assay-build/assay/sandbox"
)

// Isolation is the value of --sandbox.
type Isolation string

// Auto takes the best level there is, and Strict refuses any but the highest.
const (
	Auto   Isolation = "auto"
	Strict Isolation = "strict"
	Off    Isolation = "off"
)

// Session is one workspace, with what its runs share: the store, the sandbox's
// helpers and the source that has been read. It holds no lock between runs.
type Session struct {
	// Root is the workspace, and Dir the folder that targets start from.
	Root, Dir string

	isolation Isolation
	store     *store.Store
	cache     *actions.Cache
	memo      *cas.Memo
	toolchain *golang.Toolchain
	scratch   *scratch
	keeper    upkeep.Keeper
	// storeError says why the session has only a store of its own.
	storeError error
	// damage says why the database was set aside, until the user has been told.
	damage atomic.Pointer[event.Diagnostic]
	// clusterFailed is when a lookup in the remote cluster last failed.
	clusterFailed time.Time

	// opened is the main sandbox, once it is open.
	opened atomic.Pointer[sandbox.Sandbox]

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

// Open finds the workspace that dir belongs to.
func Open(dir string, isolation Isolation) (*Session, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if info, _ := os.Stat(absolute); err != nil || info == nil || !info.IsDir() {
		return nil, event.Errorf(event.UsageInvalid, "%s is not a folder", dir)
	}
	s := &Session{
		Root: golang.FindRoot(absolute), Dir: absolute, isolation: isolation, memo: &cas.Memo{},
		sandboxes: map[sandbox.Level]func() (*sandbox.Sandbox, error){},
	}
	if s.scratch, err = newScratch(); err != nil {
		return nil, event.Errorf(event.SandboxBroken, "cannot make a scratch folder: %v", err).WithHelp("set TMPDIR to a folder that you can write to")
	}
	if s.storeError = s.openStore(StoreDir()); s.storeError != nil {
		// An unusable store costs caching, not the run.
		if err := s.openStore(filepath.Join(s.scratch.dir, "store"), nil); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.toolchain = golang.New(s.Root, s.store, s.memo)
	return s, nil
}

func (s *Session) openStore(dir string, err error) error {
	if err != nil {
		return err
	}
	if s.store, err = store.Open(dir); err != nil {
		return err
	}
	if s.cache, err = actions.Open(dir); err != nil {
		return err
	}
	err = s.store.View(func(tx *store.Tx) {
		_ = s.memo.UnmarshalBinary(tx.Get(store.Notes, s.memoKey())) // Without it, files are hashed again.
	})
	if errors.Is(err, store.ErrDamaged) {
		s.damage.Store(new(event.Warnf(event.StoreUnavailable, "%v", err).WithHelp("a new one is begun, and fills as tests run")))
		return nil
	}
	return err
}

// TakeDamage returns, once, the notice that opening the session set a damaged
// database aside.
func (s *Session) TakeDamage() []event.Diagnostic {
	if notice := s.damage.Swap(nil); notice != nil {
		return []event.Diagnostic{*notice}
	}
	return nil
}

func (s *Session) memoKey() []byte { return []byte("memo " + s.Root) }

// save stores what was learnt about the workspace, if anything was.
func (s *Session) save() error {
	err := errors.Join(s.toolchain.Save(), s.store.Refresh())
	if err != nil || !s.memo.Learned() {
		return err
	}
	data, err := s.memo.MarshalBinary()
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) { tx.Put(store.Notes, s.memoKey(), data) })
}

func (s *Session) highest() sandbox.Level {
	if s.isolation == Off {
		return sandbox.None
	}
	return sandbox.Namespaces
}

// likelyLevel is the sandbox's level if that is known, and else the best it can be.
func (s *Session) likelyLevel() sandbox.Level {
	if box := s.opened.Load(); box != nil {
		return box.Level()
	}
	return s.highest()
}

// opener returns the function that opens the best sandbox up to a level, once.
func (s *Session) opener(level sandbox.Level) func() (*sandbox.Sandbox, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandboxes[level] == nil {
		s.sandboxes[level] = sync.OnceValues(func() (*sandbox.Sandbox, error) {
			dir, err := os.MkdirTemp(s.scratch.dir, "sandbox")
			if err != nil {
				return nil, err
			}
			box, err := sandbox.Open(level, dir)
			if err == nil && level == s.highest() {
				s.opened.Store(box)
			}
			return box, err
		})
	}
	return s.sandboxes[level]
}

// sandbox returns the sandbox of the tests that no rule takes out of it.
func (s *Session) sandbox() (*sandbox.Sandbox, error) {
	box, err := s.opener(s.highest())()
	switch {
	case err != nil:
		return nil, event.Errorf(event.SandboxBroken, "cannot start the sandbox: %v", err).WithHelp("see `assay doctor`, or use --sandbox off")
	case s.isolation == Strict && box.Level() != sandbox.Namespaces:
		return nil, event.Errorf(event.SandboxBroken, "--sandbox strict needs namespaces, and this machine gives level %s", box.Level()).WithHelp(box.Reason())
	}
	return box, nil
}

// Close ends the helpers and removes the scratch folder. No run may be active.
func (s *Session) Close() error {
	var failures []error
	for _, open := range s.sandboxes {
		if box, err := open(); err == nil {
			failures = append(failures, box.Close())
		}
	}
	if err := s.scratch.remove(); err != nil {
		failures = append(failures, fmt.Errorf("cannot remove %s: %w", s.scratch.dir, err))
	}
	return errors.Join(failures...)
}
