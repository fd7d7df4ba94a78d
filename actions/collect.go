package actions

import (
	"maps"
	"os"
	"slices"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

const (
	// orphanGrace protects a blob that a running process has written and not yet
	// named in a record.
	orphanGrace = time.Minute
	// lastsKept is how long a last result that nobody reads is kept whatever the limit.
	lastsKept = 30 * 24 * time.Hour
	// emptyPages is the number of pages in a database without records.
	emptyPages = 8
)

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
		u.Blobs, u.Bytes = u.Blobs+1, u.Bytes+store.Room(info)
	}
	return u, err
}

// Collect drops the least recently used records, and the blobs that no record
// names, until what is left takes about limit bytes at most. Unless limit is 0,
// the last results of the past 30 days stay, though their files may go. With
// verify, it also reads every blob. It drops whatever is damaged, and returns how
// much was. A process that loses something to it has a miss.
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
		sizes[digest], young[digest] = store.Room(info), time.Since(info.ModTime()) < orphanGrace
	}
	room := allowance{left: limit - emptyPages*int64(os.Getpagesize()), sizes: sizes, kept: map[cas.Digest]bool{}}
	err = c.store.Sweep(func(records []store.Record, bad int) []store.Record {
		if damaged += bad; limit == 0 {
			return nil
		}
		for _, r := range records {
			for _, digest := range blobsOf(r) {
				delete(young, digest)
			}
		}
		return room.choose(records)
	})
	for digest := range sizes {
		if err == nil && !room.kept[digest] && (!young[digest] || !room.take(0, digest)) {
			err = c.blobs.Remove(digest)
		}
	}
	return damaged, err
}

// allowance shares out a number of bytes among records and blobs.
type allowance struct {
	left  int64
	sizes map[cas.Digest]int64
	kept  map[cas.Digest]bool
}

// take keeps some bytes and some blobs, if they all fit.
func (a *allowance) take(size int64, blobs ...cas.Digest) bool {
	fresh := map[cas.Digest]bool{}
	for _, digest := range blobs {
		if !a.kept[digest] && !fresh[digest] {
			fresh[digest], size = true, size+a.sizes[digest]
		}
	}
	if size > a.left {
		return false
	}
	a.left -= size
	maps.Copy(a.kept, fresh)
	return true
}

// choose returns the records to keep. They come most recently used first.
func (a *allowance) choose(records []store.Record) []store.Record {
	// bbolt leaves its pages half empty.
	size := func(r store.Record) int64 { return 2 * int64(len(r.Key)+len(r.Value)+32) }
	pinned := func(r store.Record) bool { return r.Bucket == store.Last && time.Since(r.Used) < lastsKept }
	var failures []store.Record
	for _, r := range records {
		if pinned(r) {
			a.left -= size(r)
			if last, _ := decodeLast(r.Value); last.Result.Failed {
				failures = append(failures, r)
			}
		}
	}
	// What a failure printed is worth more than any pass.
	for _, r := range failures {
		a.take(0, blobsOf(r)...)
	}
	return slices.DeleteFunc(records, func(r store.Record) bool {
		if pinned(r) {
			a.take(0, blobsOf(r)...)
			return false
		}
		return r.Bucket == store.Changes && !a.hasTable(r.Key) || !a.take(size(r), blobsOf(r)...)
	})
}

// hasTable reports whether the key of a record of comparisons names a stored table.
func (a *allowance) hasTable(key []byte) bool {
	return len(key) == len(cas.Digest{}) && a.sizes[cas.Digest(key)] > 0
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
