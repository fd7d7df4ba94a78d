package cas

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/zeebo/blake3"

	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/store"
)

// Memo maps a file's status to its digest. An edit that keeps the size and the
// modification time cannot fool it: it also compares the inode and the change
// time, and it remembers no file so fresh that a second edit could share its
// change time. The zero Memo is ready, and safe for concurrent use.
type Memo struct {
	mu      sync.Mutex
	entries map[string]memoEntry
	learned bool
}

type memoEntry struct {
	stamp  stamp.Stamp
	digest Digest
	used   bool
}

// File returns the digest of a regular file's content, following links.
func (m *Memo) File(path string) (Digest, error) {
	start := time.Now()
	info, err := os.Stat(path)
	if err != nil {
		return Digest{}, err
	}
	if !info.Mode().IsRegular() {
		return Digest{}, fmt.Errorf("%s is not a regular file", path)
	}
	now := stamp.Of(info)
	m.mu.Lock()
	entry, ok := m.entries[path]
	if ok && entry.stamp == now {
		entry.used = true
		m.entries[path] = entry
		m.mu.Unlock()
		return entry.digest, nil
	}
	m.mu.Unlock()

	digest, err := hashFile(path)
	if err != nil {
		return Digest{}, err
	}
	if after, err := os.Stat(path); err == nil && stamp.Of(after) == now && now.Before(start) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.entries == nil {
			m.entries = map[string]memoEntry{}
		}
		m.entries[path], m.learned = memoEntry{now, digest, true}, true
	}
	return digest, nil
}

func hashFile(path string) (Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return Digest{}, err
	}
	hasher := blake3.New()
	_, err = io.Copy(hasher, file)
	return Digest(hasher.Sum(nil)), errors.Join(err, file.Close())
}

// Learned reports whether the memo holds anything that it did not hold when it
// was last marshalled or unmarshalled.
func (m *Memo) Learned() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.learned
}

// MarshalBinary encodes the memo, less the files that no longer exist.
func (m *Memo) MarshalBinary() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var e store.Encoder
	for path, entry := range m.entries {
		if !entry.used {
			if _, err := os.Lstat(path); err != nil {
				continue
			}
		}
		e.Text(path)
		s := entry.stamp
		for _, n := range [...]int64{s.Size, s.Modified, s.Changed, int64(s.Device), int64(s.Inode)} {
			e.Int(n)
		}
		e.Digest(entry.digest)
	}
	m.learned = false
	return e, nil
}

// UnmarshalBinary replaces the memo with what MarshalBinary encoded.
func (m *Memo) UnmarshalBinary(data []byte) error {
	entries := make(map[string]memoEntry, len(data)/100)
	d := store.NewDecoder(data)
	for d.More() {
		path := d.Text()
		s := stamp.Stamp{Size: d.Int(), Modified: d.Int(), Changed: d.Int(), Device: uint64(d.Int()), Inode: uint64(d.Int())}
		entries[path] = memoEntry{stamp: s, digest: d.Digest()}
	}
	if !d.OK() {
		return errors.New("the memo of file digests is cut short")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries, m.learned = entries, false
	return nil
}
