package actions

import (
	"slices"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// orphanGrace protects a blob that a running process has written and not yet
// named in a record.
const orphanGrace = time.Minute

// Usage is what a cache holds.
type Usage struct {
	// Actions counts those with a stored result.
	Actions, Blobs int
	Bytes          int64
	// Damaged counts the records and blobs that failed verification.
	Damaged int
}

// Usage measures the cache. It verifies records, and not blobs.
func (c *Cache) Usage() (Usage, error) {
	var records []store.Record
	u := Usage{Bytes: c.store.Size()}
	err := c.store.View(func(tx *store.Tx) { records, u.Damaged = tx.Records() })
	for _, r := range records {
		if r.Bucket == store.Traces {
			u.Actions++
		}
	}
	for _, info := range c.blobs.All() {
		u.Blobs, u.Bytes = u.Blobs+1, u.Bytes+info.Size()
	}
	return u, err
}

// Collect drops the least recently used records, and the blobs that no record
// names, until what is left takes about limit bytes at most. With verify, it
// also reads every blob. It drops whatever is damaged, and returns how much was.
// A process that loses something to it has a miss.
func (c *Cache) Collect(limit int64, verify bool) (damaged int, err error) {
	sizes, young := map[cas.Digest]int64{}, map[cas.Digest]bool{}
	for digest, info := range c.blobs.All() {
		if verify {
			if _, err := c.blobs.Get(digest); err != nil {
				damaged++
				_ = c.blobs.Remove(digest) // If it stays, it is a miss when it is read.
				continue
			}
		}
		sizes[digest], young[digest] = info.Size(), time.Since(info.ModTime()) < orphanGrace
	}
	kept := map[cas.Digest]bool{}
	err = c.store.Sweep(func(records []store.Record, bad int) []store.Record {
		damaged += bad
		var total int64
		return slices.DeleteFunc(records, func(r store.Record) bool {
			named := blobsOf(r)
			// bbolt leaves its pages half empty.
			total += 2 * int64(len(r.Key)+len(r.Value)+32)
			for _, digest := range named {
				if delete(young, digest); !kept[digest] {
					total += sizes[digest]
				}
			}
			for _, digest := range named {
				kept[digest] = kept[digest] || total <= limit
			}
			return total > limit
		})
	})
	for digest := range sizes {
		if err == nil && !kept[digest] && (!young[digest] || limit == 0) {
			err = c.blobs.Remove(digest)
		}
	}
	return damaged, err
}

// blobsOf lists the blobs that a record names.
func blobsOf(r store.Record) []cas.Digest {
	var (
		digests []cas.Digest
		files   []File
	)
	switch r.Bucket {
	case store.Traces:
		for _, n := range decodeEntries(r.Value) {
			digests, files = append(digests, n.code.table, n.paths.table), append(files, n.result.Files...)
		}
	case store.Last:
		last, _ := decodeLast(r.Value)
		digests, files = append(digests, last.settings), last.Result.Files
	}
	for _, file := range files {
		digests = append(digests, file.blob)
	}
	return digests
}
