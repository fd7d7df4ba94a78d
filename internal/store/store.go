// Package store is the one owner of bbolt. It keeps checksummed records in a
// folder that any number of assay processes share. The database is open only
// for the length of a transaction, so no process waits on another's run.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/assay-build/assay/internal/lock"
)

// Format is the version of the folder's layout and of every record in it.
const Format = 1

// ErrDamaged says that the database was unreadable and has been set aside.
// The next transaction starts an empty one.
var ErrDamaged = errors.New("the database was damaged and has been set aside")

// Store is a handle on the folder. It holds no descriptor and no lock.
type Store struct {
	dir string
	mu  sync.RWMutex
	// blocked says that the last wait for the folder's lock was in vain.
	blocked atomic.Bool

	agedMu sync.Mutex
	// aged lists the records that were read and are due for a new time of use.
	aged []Record
}

// Open makes the folder if need be. It refuses one of a newer format, and one
// in which a store's names are taken by other files, and leaves those untouched.
func Open(dir string) (*Store, error) {
	// A store's format is written before all else. Reading it last tells a store
	// that another process is making from a folder that is none.
	taken := firstOf(dir, "blobs", "collected", "compiled", "postgres", "programs", "tools")
	name := filepath.Join(dir, "format")
	text, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	format, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if format > Format {
		return nil, fmt.Errorf("%s has format %d, and this assay reads up to format %d", dir, format, Format)
	}
	if format == Format {
		return &Store{dir: dir}, nil
	}
	// A crash can leave the file empty, or full of zeros.
	if strings.Trim(string(text), "\x00") != "" {
		taken = "format"
	}
	if taken != "" && firstOf(dir, "assay.db", "assay.db.damaged") == "" {
		return nil, fmt.Errorf("%s is not a store, and a store would take over its %q: use an empty folder", dir, taken)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := WriteFile(name, []byte(strconv.Itoa(Format)+"\n")); err != nil {
		return nil, err
	}
	return &Store{dir: dir}, nil
}

// firstOf returns the first of the names that a folder holds, or "".
func firstOf(dir string, names ...string) string {
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return name
		}
	}
	return ""
}

// Dir is the store's folder.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path() string { return filepath.Join(s.dir, "assay.db") }

// View runs read in one read-only transaction. It writes and syncs nothing.
func (s *Store) View(read func(*Tx)) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	unlock, err := s.lock(lock.Shared)
	if err != nil {
		return err
	}
	defer unlock()
	if info, err := os.Stat(s.path()); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		read(&Tx{})
		return nil
	}
	return s.transact(false, read)
}

// Update runs write in one transaction, which is durable once it returns nil.
func (s *Store) Update(write func(*Tx)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	unlock, err := s.lock(lock.Exclusive)
	if err != nil {
		return err
	}
	defer unlock()
	return s.transact(true, write)
}

// Refresh renews the time of use of the records that were read, where that is
// hours old. Most often there is none, and it writes nothing.
func (s *Store) Refresh() error {
	s.agedMu.Lock()
	aged := s.aged
	s.aged = nil
	s.agedMu.Unlock()
	if aged == nil {
		return nil
	}
	return s.Update(func(tx *Tx) {
		for _, r := range aged {
			if value := tx.Get(r.Bucket, r.Key); value != nil {
				tx.Put(r.Bucket, r.Key, value)
			}
		}
	})
}

func (s *Store) transact(writable bool, use func(*Tx)) (err error) {
	// bbolt trusts the pages that it maps, so damage shows as a panic or a fault.
	// Tx catches those of its own calls. Any other panic in use is assay's bug.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	inUse := false
	defer func() {
		if inUse {
			return
		}
		if cause := recover(); cause != nil {
			err = damage{cause}
		}
		if errors.As(err, new(damage)) || isStrayWrite(err) {
			err = s.setAside(err)
		}
	}()
	db, err := bolt.Open(s.path(), 0o600, &bolt.Options{ReadOnly: !writable, Timeout: lockWait, NoStatistics: true})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s: %w", s.path(), lock.ErrHeld)
	case errors.As(err, new(*fs.PathError)) || errors.As(err, new(syscall.Errno)):
		return err
	case err != nil:
		return damage{err}
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	run := func(inner *bolt.Tx) error {
		tx := &Tx{inner: inner, buckets: map[Bucket]*bolt.Bucket{}, now: time.Now()}
		inUse = true
		use(tx)
		if inUse = false; !writable {
			s.agedMu.Lock()
			defer s.agedMu.Unlock()
			s.aged = append(s.aged, tx.aged...)
		}
		return tx.err
	}
	if !writable {
		return db.View(run)
	}
	// By default the file doubles, which could take a store far over its cap.
	before := s.Size()
	db.AllocSize = int(min(before/8, maxSpare))
	if err := db.Update(run); err != nil {
		return err
	}
	return db.View(func(tx *bolt.Tx) error {
		// A page whose number is damaged leaves a file that is terabytes long.
		if longest := max(before, tx.Size()+2*maxSpare); s.Size() > longest {
			return errors.Join(damage{"a page was written beyond its end"}, os.Truncate(s.path(), max(before, tx.Size())))
		}
		return nil
	})
}

// maxSpare bounds the room that the file gains beyond its last page.
const maxSpare = 16 << 20

// isStrayWrite reports whether a write lay beyond any file's size, as that of a page whose
// number is damaged does. Under a limit on the size of files, the limit may be why.
func isStrayWrite(err error) bool {
	var limit syscall.Rlimit
	return errors.Is(err, syscall.EFBIG) && syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit) == nil && limit.Cur >= math.MaxInt64
}

// damage is what bbolt made of a database that it cannot read.
type damage struct{ cause any }

func (d damage) Error() string { return fmt.Sprint(d.cause) }

func (s *Store) setAside(cause error) error {
	if err := os.Rename(s.path(), s.path()+".damaged"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is damaged (%w) and cannot be moved: %w", s.path(), cause, err)
	}
	return fmt.Errorf("%s: %w (%w)", s.path(), ErrDamaged, cause)
}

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
