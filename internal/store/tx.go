package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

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

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Tx reads and writes records. A record whose checksum fails reads as absent.
// The first error of a write rolls the whole transaction back.
type Tx struct {
	inner   *bolt.Tx
	buckets map[Bucket]*bolt.Bucket
	err     error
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
	if t.buckets == nil {
		t.buckets = map[Bucket]*bolt.Bucket{}
	}
	t.buckets[name] = bucket
	return bucket
}

// Get returns a copy of the record, or nil.
func (t *Tx) Get(name Bucket, key []byte) []byte {
	if bucket := t.bucket(name); bucket != nil {
		return verified(key, bucket.Get(key))
	}
	return nil
}

// Scan visits every record whose key has the prefix, with the rest of its key.
func (t *Tx) Scan(name Bucket, prefix []byte, visit func(rest string, value []byte)) {
	bucket := t.bucket(name)
	if bucket == nil {
		return
	}
	cursor := bucket.Cursor()
	for key, value := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
		if value = verified(key, value); value != nil {
			visit(string(key[len(prefix):]), value)
		}
	}
}

// Put stores the record.
func (t *Tx) Put(name Bucket, key, value []byte) {
	if bucket := t.bucket(name); bucket != nil {
		t.err = bucket.Put(key, binary.LittleEndian.AppendUint32(bytes.Clone(value), checksum(key, value)))
	}
}

// Delete removes the record, if there is one.
func (t *Tx) Delete(name Bucket, key []byte) {
	if bucket := t.bucket(name); bucket != nil {
		t.err = bucket.Delete(key)
	}
}

// checksum covers the key too, so a record that damage moved is not believed.
func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func verified(key, stored []byte) []byte {
	end := len(stored) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(stored[end:]) != checksum(key, stored[:end]) {
		return nil
	}
	return bytes.Clone(stored[:end])
}
