package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
	"github.com/assay-build/assay/executor/remote/internal/shelf"
)

const (
	// timePerFile is about what compiling a package takes. A cluster that needs longer is of no use.
	timePerFile = 500 * time.Millisecond
	// smallFile is the size up to which a file is downloaded once, as many keys have the same.
	smallFile = 1 << 10
)

// fileCache is what a run knows of the cluster's files.
type fileCache struct {
	mu       sync.Mutex
	catalogs map[cas.Digest]*shelf.Catalog
	small    map[reapi.Digest][]byte
	// late is how far the downloads are behind the time that they are allowed.
	late time.Duration
}

func (c *Cluster) catalog(name cas.Digest) *shelf.Catalog {
	f := &c.files
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.catalogs == nil {
		f.catalogs, f.small = map[cas.Digest]*shelf.Catalog{}, map[reapi.Digest][]byte{}
	}
	if f.catalogs[name] == nil {
		f.catalogs[name] = &shelf.Catalog{Shelf: c.shelf, Name: actions.Key(cas.Join("catalog", name.String()))}
	}
	return f.catalogs[name]
}

// FindFile returns what ShareFiles put under a key, in the catalog of some name. A
// catalog's keys are read once, so a miss costs no call.
func (c *Cluster) FindFile(ctx context.Context, catalog, key cas.Digest) (content []byte, found bool, err error) {
	var digest reapi.Digest
	err = c.use(ctx, 0, func(ctx context.Context) (err error) {
		digest, found, err = c.catalog(catalog).Find(ctx, actions.Key(key))
		return err
	})
	if err != nil || !found {
		return nil, false, err
	}
	f, allowed, start := &c.files, timePerFile+time.Duration(digest.Size)*timePerByte, time.Now()
	f.mu.Lock()
	content, found = f.small[digest]
	limit := allowed + max(c.timeout-f.late, 0)
	if f.mu.Unlock(); found {
		return content, true, nil
	}
	err = c.use(ctx, limit, func(ctx context.Context) error {
		blobs, err := c.client.Download(ctx, []reapi.Digest{digest})
		content, found = blobs[digest]
		return err
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.late = max(f.late+time.Since(start)-allowed, 0); found && digest.Size <= smallFile {
		f.small[digest] = content
	}
	return content, found, err
}

// ShareFiles adds files, given by their paths, to the catalog of some name. It passes over
// one that has gone, and does nothing unless the cluster takes results from this client.
func (c *Cluster) ShareFiles(ctx context.Context, catalog cas.Digest, paths map[cas.Digest]string) error {
	return c.use(ctx, 0, func(ctx context.Context) error {
		if !c.offer.Writable {
			return nil
		}
		files := map[actions.Key]reapi.Blob{}
		for key, path := range paths {
			if blob, err := c.packer.Blob(path); err == nil {
				files[actions.Key(key)] = blob
			}
		}
		switch err := c.catalog(catalog).Put(ctx, files); {
		case err == nil, errors.Is(err, reapi.ErrChanged), reapi.IsRefusal(err): // Share tells of a refusal.
			return nil
		default:
			return passing{err}
		}
	})
}
