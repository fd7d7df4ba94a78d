package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Bucket is one kind of record. docs/store.md describes each.
type Bucket string

// The buckets.
const (
	Traces  Bucket = "traces"
	Changes Bucket = "changes"
	Last    Bucket = "last"
	Notes   Bucket = "notes"
)

const (
	// trailerSize covers the Unix time of a record's last use, and its checksum.
	trailerSize = 8 + crc32.Size
	// refreshAfter is how old that time may get before a read renews it. Until
	// then, reading writes nothing.
	refreshAfter = 6 * time.Hour
)

// Tx reads and writes records. A record whose checksum fails reads as absent.
// The first error of a write rolls the whole transaction back.
type Tx struct {
	inner   *bolt.Tx
	buckets map[Bucket]*bolt.Bucket
	err     error
	now     time.Time
	// aged lists the records that were read and are due for a new time.
	aged []Record
}

// guard must be deferred by each method that calls bbolt or reads its pages.
func (t *Tx) guard() {
	if cause := recover(); cause != nil {
		t.err = damage{cause}
	}
}

func (t *Tx) bucket(name Bucket) *bolt.Bucket {
	if t.inner == nil || t.err != nil {
		return nil
	}
	bucket, ok := t.buckets[name]
	if ok {
		return bucket
	}
	if t.inner.Writable() {
		bucket, t.err = t.inner.CreateBucketIfNotExists([]byte(name))
	} else {
		bucket = t.inner.Bucket([]byte(name))
	}
	t.buckets[name] = bucket
	return bucket
}

// Get returns a copy of the record, or nil.
func (t *Tx) Get(name Bucket, key []byte) []byte {
	defer t.guard()
	if bucket := t.bucket(name); bucket != nil {
		return t.read(name, key, bucket.Get(key))
	}
	return nil
}

func (t *Tx) read(name Bucket, key, stored []byte) []byte {
	value, used := verified(key, stored)
	if value != nil && t.now.Sub(used) > refreshAfter {
		t.aged = append(t.aged, Record{Bucket: name, Key: bytes.Clone(key)})
	}
	return value
}

// Scan visits every record whose key has the prefix, with the rest of its key.
func (t *Tx) Scan(name Bucket, prefix []byte, visit func(rest string, value []byte)) {
	for _, r := range t.withPrefix(name, prefix) {
		visit(string(r.Key[len(prefix):]), r.Value)
	}
}

func (t *Tx) withPrefix(name Bucket, prefix []byte) (records []Record) {
	defer t.guard()
	bucket := t.bucket(name)
	if bucket == nil {
		return nil
	}
	cursor := bucket.Cursor()
	for key, value := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
		if value = t.read(name, key, value); value != nil {
			records = append(records, Record{Key: bytes.Clone(key), Value: value})
		}
	}
	return records
}

// Put stores the record.
func (t *Tx) Put(name Bucket, key, value []byte) { t.put(name, key, value, t.now) }

func (t *Tx) put(name Bucket, key, value []byte, used time.Time) {
	defer t.guard()
	if bucket := t.bucket(name); bucket != nil {
		stored := binary.LittleEndian.AppendUint64(append(make([]byte, 0, len(value)+trailerSize), value...), uint64(used.Unix()))
		t.err = bucket.Put(key, binary.LittleEndian.AppendUint32(stored, checksum(key, stored)))
	}
}

// checksum covers the key too, so a record that damage moved is not believed.
func checksum(key, value []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli) // The package keeps it.
	return crc32.Update(crc32.Checksum(key, table), table, value)
}

func verified(key, stored []byte) (value []byte, used time.Time) {
	sum, end := len(stored)-crc32.Size, len(stored)-trailerSize
	if end < 0 || binary.LittleEndian.Uint32(stored[sum:]) != checksum(key, stored[:sum]) {
		return nil, used
	}
	return bytes.Clone(stored[:end]), time.Unix(int64(binary.LittleEndian.Uint64(stored[end:])), 0)
}
