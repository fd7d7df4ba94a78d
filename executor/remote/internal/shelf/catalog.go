package shelf

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
)

// Catalog gives files by key. It is one entry whose blob is an index, because a
// build learns each key only from the files before it, and most of its keys miss.
// It is safe for concurrent use.
type Catalog struct {
	Shelf *Shelf
	Name  actions.Key

	mu sync.Mutex
	// known is nil until it has been read.
	known *index
}

func (c *Catalog) read(ctx context.Context) (entry, *index, error) {
	e, err := c.Shelf.readEntry(ctx, c.Name)
	if err != nil || len(e.packs) == 0 {
		return e, newIndex(), err
	}
	data, err := c.Shelf.download(ctx, e.packs[0])
	return e, decodeIndex(data), err
}

// Find returns the digest of a key's file, as the catalog was when first asked.
func (c *Catalog) Find(ctx context.Context, key actions.Key) (reapi.Digest, bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		_, x, err := c.read(ctx)
		if err != nil {
			return reapi.Digest{}, false, err
		}
		c.known = x
	}
	if blobs := c.known.rows[key].blobs; len(blobs) > 0 {
		return blobs[0], true, nil
	}
	return reapi.Digest{}, false, nil
}

// Put uploads the files that the cluster lacks, and lists them all. The shards of a
// run write at the same time, so it reads its update back and repeats one that was lost.
func (c *Catalog) Put(ctx context.Context, files map[actions.Key]reapi.Blob) error {
	const attempts = 4
	s := c.Shelf
	if err := s.client.Upload(ctx, slices.Collect(maps.Values(files))); err != nil {
		return err
	}
	for range attempts {
		e, x, err := c.read(ctx)
		changed := false
		for key, file := range files {
			changed = x.set(key, file.Digest) || changed
		}
		if err != nil || !changed {
			return err
		}
		blob := reapi.NewBlob(x.encode())
		if err := s.client.Upload(ctx, []reapi.Blob{blob}); err != nil {
			return err
		} else if err := s.writeEntries(ctx, []actions.Key{c.Name}, []entry{e}, [][]reapi.Digest{{blob.Digest}}); err != nil {
			return err
		}
	}
	return nil
}
