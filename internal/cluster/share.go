package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/config"
)

// Share uploads some runs in the background. Where only workers may write, those that
// ranHere reports stay private, unless they withdraw a pass.
func (c *Cluster) Share(runs []actions.Run, ranHere func(actions.Key) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settings.ReadOnly || c.refused || len(runs) == 0 {
		return
	}
	for _, run := range runs {
		if c.mayRelay() && (run.Result.Failed || !ranHere(run.Key)) {
			c.relayed[run.Key] = run
		}
	}
	if c.unshared = append(c.unshared, runs...); !c.uploading {
		c.uploading = true
		c.uploads.Go(c.upload)
	}
}

func (c *Cluster) mayRelay() bool {
	return c.settings.TrustClients && c.settings.Executor != "" && c.settings.WorkerCache != config.NoWorkerCache
}

// leavesToWorkers connects, and reports whether this client may execute, and not write results.
func (c *Cluster) leavesToWorkers(ctx context.Context) bool {
	writable, err := c.client.Writable(ctx)
	return err == nil && !writable && c.settings.Executor != ""
}

// Repeats reports whether machines share only the answers that workers have cached. Each must
// then form the very batches that the others do. It is known after Meet. c may be nil.
func (c *Cluster) Repeats() bool { return c != nil && c.repeats }

func (c *Cluster) upload() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.unshared) > 0 && !c.refused {
		runs := c.unshared
		c.unshared = nil
		c.mu.Unlock()
		failed := !c.leavesToWorkers(c.ctx) && c.report(c.ctx, c.client.Share(c.ctx, runs))
		c.mu.Lock()
		c.refused = failed
	}
	c.uploading = false
}

// relay shares the whole run's results at once, as each time takes a few actions.
func (c *Cluster) relay() {
	if len(c.relayed) > 0 && c.Executes() && c.leavesToWorkers(c.ctx) {
		c.report(c.ctx, c.client.ShareThroughWorkers(c.ctx, slices.Collect(maps.Values(c.relayed))))
	}
}

// SharesBuilds reports whether compiled packages go through the cluster. c may be nil.
func (c *Cluster) SharesBuilds() bool { return c != nil && !c.settings.OwnBuilds }

// FindFile returns the file under a key in a catalog. A fault is a miss.
func (c *Cluster) FindFile(ctx context.Context, catalog, key cas.Digest) ([]byte, bool) {
	content, found, err := c.client.FindFile(ctx, catalog, key)
	return content, !c.report(ctx, err) && found
}

// ShareFiles uploads files, given by their paths, to a catalog in the background. A fault is
// only ever a warning, since a cache that serves results well may refuse blobs of this size.
func (c *Cluster) ShareFiles(catalog cas.Digest, paths map[cas.Digest]string) {
	if c.settings.ReadOnly {
		return
	}
	c.uploads.Go(func() {
		c.sharingFiles.Lock()
		defer c.sharingFiles.Unlock()
		if c.filesRefused {
			return
		}
		if err := c.client.ShareFiles(c.ctx, catalog, paths); err != nil && c.ctx.Err() == nil {
			c.filesRefused = true
			c.tell(failed(err))
		}
	})
}
