package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
)

// A slow cluster gets the timeout and this much for each key and each byte.
const (
	timePerKey  = 5 * time.Millisecond
	timePerByte = 4 * time.Microsecond
)

// Find offers accept the results that lie under each key, newest first, until
// it takes one. It calls accept from one goroutine. A result whose blob was
// evicted is not offered. What was offered is sound even if Find then fails.
func (c *Cluster) Find(ctx context.Context, keys []actions.Key, accept func(key int, run actions.Run) bool) error {
	return c.use(ctx, c.timeout+time.Duration(len(keys))*timePerKey, func(ctx context.Context) error {
		return c.shelf.Find(ctx, keys, accept)
	})
}

// Share puts results in the cluster's action cache, where a key keeps its few
// most recent. A run that failed, or has no trace, is not uploaded: it
// withdraws the results that it contradicts.
func (c *Cluster) Share(ctx context.Context, runs []actions.Run) error {
	limit := c.timeout
	for _, run := range runs {
		limit += 2 * timePerKey
		for _, file := range run.Result.Files {
			limit += time.Duration(len(file.Data)) * timePerByte
		}
	}
	return c.use(ctx, limit, func(ctx context.Context) error {
		if !c.offer.Writable {
			return passing{errors.New("it takes no results from this client")}
		}
		err := c.shelf.Put(ctx, runs)
		if reapi.IsRefusal(err) {
			return passing{fmt.Errorf("it takes no results from this client: %w", err)}
		}
		return err
	})
}
