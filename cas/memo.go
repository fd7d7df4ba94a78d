package cas

import (
	"encoding/binary"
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

// memoKept is how long an entry that no process uses is kept.
const memoKept = 30 * 24 * time.Hour

// Memo maps a file's status to its digest. An edit that keeps the size and the
// modification time cannot fool it: it also compares the inode and the change
// time, and it remembers no file so fresh that a second edit could share its
// change time. It holds only digests of paths, since a path can have a secret in
// it. The zero Memo is ready, and safe for concurrent use.
type Memo struct {
	mu      sync.Mutex
	entries map[pathKey]memoEntry
	learned bool
}

type memoEntry struct {
	stamp  stamp.Stamp
	digest Digest
	// used is the Unix time of its last use.
	used int64
}

// pathKey is the start of a path's digest.
type pathKey [16]byte

func keyOf(path string) pathKey {
	digest := Sum([]byte(path))
	return pathKey(digest[:])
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
	key, now := keyOf(path), stamp.Of(info)
	m.mu.Lock()
	entry, ok := m.entries[key]
	if ok && entry.stamp == now {
		entry.used = start.Unix()
		m.entries[key] = entry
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
			m.entries = map[pathKey]memoEntry{}
		}
		m.entries[key], m.learned = memoEntry{now, digest, start.Unix()}, true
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

// MarshalBinary encodes the memo, less the entries that have long been unused.
func (m *Memo) MarshalBinary() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var e store.Encoder
	for key, entry := range m.entries {
		if time.Since(time.Unix(entry.used, 0)) > memoKept {
			continue
		}
		// Earlier releases have a path here, and no path starts with a zero byte.
		e.Bytes(binary.AppendVarint(append([]byte{0}, key[:]...), entry.used))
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
	entries := make(map[pathKey]memoEntry, len(data)/100)
	d := store.NewDecoder(data)
	for d.More() {
		name := d.Bytes()
		s := stamp.Stamp{Size: d.Int(), Modified: d.Int(), Changed: d.Int(), Device: uint64(d.Int()), Inode: uint64(d.Int())}
		entry := memoEntry{stamp: s, digest: d.Digest(), used: time.Now().Unix()}
		if end := 1 + len(pathKey{}); len(name) > end && name[0] == 0 {
			entry.used, _ = binary.Varint(name[end:])
			entries[pathKey(name[1:])] = entry
		} else {
			entries[keyOf(string(name))] = entry
		}
	}
	if !d.OK() {
		return errors.New("the memo of file digests is cut short")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries, m.learned = entries, false
	return nil
}
