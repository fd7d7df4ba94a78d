package store

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/assay-build/assay/internal/lock"
)

// Record is one record with the time of its last use, to within refreshAfter.
type Record struct {
	Bucket     Bucket
	Key, Value []byte
	Used       time.Time
}

// Records returns every sound record, most recently used first, and counts the rest.
func (t *Tx) Records() (records []Record, damaged int) {
	defer t.guard()
	for _, name := range []Bucket{Traces, Changes, Last, Notes} {
		bucket := t.bucket(name)
		if bucket == nil {
			continue
		}
		cursor := bucket.Cursor()
		for key, stored := cursor.First(); key != nil; key, stored = cursor.Next() {
			if value, used := verified(key, stored); value == nil {
				damaged++
			} else {
				records = append(records, Record{name, slices.Clone(key), value, used})
			}
		}
	}
	slices.SortStableFunc(records, func(a, b Record) int { return b.Used.Compare(a.Used) })
	return records, damaged
}

// Sweep replaces the database with a compact one that holds the records which
// keep returns. Other processes wait for it, and then see the new one whole.
func (s *Store) Sweep(keep func(records []Record, damaged int) []Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	unlock, err := s.lock(lock.Exclusive)
	if err != nil {
		return err
	}
	defer unlock()
	var (
		records []Record
		damaged int
	)
	if err := s.transact(true, func(tx *Tx) { records, damaged = tx.Records() }); errors.Is(err, ErrDamaged) {
		records, damaged = nil, 1
	} else if err != nil {
		return err
	}
	fresh := s.path() + ".new"
	for _, path := range []string{fresh, s.path() + ".damaged"} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := writeRecords(fresh, keep(records, damaged)); err != nil {
		return errors.Join(err, os.Remove(fresh))
	}
	return os.Rename(fresh, s.path())
}

func writeRecords(path string, records []Record) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoStatistics: true})
	if err != nil {
		return err
	}
	db.AllocSize = 0 // The file gets no room to spare.
	// bbolt splits pages only at the commit, so keys out of order would cost quadratic time.
	records = slices.Clone(records)
	slices.SortFunc(records, func(a, b Record) int { return slices.Compare(a.Key, b.Key) })
	return errors.Join(db.Update(func(inner *bolt.Tx) error {
		tx := &Tx{inner: inner, buckets: map[Bucket]*bolt.Bucket{}}
		for _, r := range records {
			tx.put(r.Bucket, r.Key, r.Value, r.Used)
		}
		return tx.err
	}), db.Close())
}

// Size returns that of the database's file.
func (s *Store) Size() int64 {
	if info, err := os.Stat(s.path()); err == nil {
		return info.Size()
	}
	return 0
}
