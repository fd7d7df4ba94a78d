package store

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/assay-build/assay/internal/lock"
)

const (
	// lockWait bounds the wait for a process that was suspended mid-transaction.
	lockWait = 10 * time.Second
	// shortWait takes its place once such a wait was in vain, so that a run pays for it once.
	shortWait = 20 * time.Millisecond
)

// lock queues transactions on the folder itself. bbolt's own lock would do
// that too, but it retries only every 50 ms.
func (s *Store) lock(mode lock.Mode) (unlock func(), err error) {
	patience := lockWait
	if s.blocked.Load() {
		patience = shortWait
	}
	unlock, err = lock.Brief(s.dir, mode, patience)
	if errors.Is(err, fs.ErrNotExist) {
		// The folder was deleted under a long session.
		if _, err = Open(s.dir); err == nil {
			unlock, err = lock.Brief(s.dir, mode, patience)
		}
	}
	// A suspended reader lets other readers in, so only a writer knows that it has gone.
	if errors.Is(err, lock.ErrHeld) {
		s.blocked.Store(true)
		return nil, fmt.Errorf("%w: resume or end that process", err)
	} else if mode == lock.Exclusive {
		s.blocked.Store(false)
	}
	return unlock, err
}
