package reapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
)

// batchCeiling keeps a batch below gRPC's usual limit on a message, 4 MiB.
const batchCeiling = 3 << 20

// Capabilities is what a cluster offers.
type Capabilities struct {
	// Version is the highest that the cache speaks.
	Version string
	// Writable says that this client may update the action cache.
	Writable bool
	// Zstd says that blobs can travel compressed.
	Zstd bool
	// OneServer says that the executor, if there is one, is the cache's server.
	OneServer bool

	zstdBatches           bool
	batchLimit, blobLimit int64
}

func (c *client) Connect(ctx context.Context) (Capabilities, error) {
	answer, err := c.capabilities(ctx, c.cache)
	if err != nil {
		return Capabilities{}, err
	}
	cache, high := answer.GetCacheCapabilities(), answer.GetHighApiVersion()
	if !slices.Contains(cache.GetDigestFunctions(), repb.DigestFunction_SHA256) {
		return Capabilities{}, errors.New("it has no cache that takes SHA-256 digests")
	}
	c.offer = Capabilities{
		Version:     fmt.Sprintf("%d.%d", high.GetMajor(), high.GetMinor()),
		Writable:    cache.GetActionCacheUpdateCapabilities().GetUpdateEnabled(),
		Zstd:        slices.Contains(cache.GetSupportedCompressors(), repb.Compressor_ZSTD),
		OneServer:   c.oneServer(),
		zstdBatches: slices.Contains(cache.GetSupportedBatchUpdateCompressors(), repb.Compressor_ZSTD),
		batchLimit:  batchCeiling, blobLimit: cache.GetMaxCasBlobSizeBytes(),
	}
	if limit := cache.GetMaxBatchTotalSizeBytes(); limit > 0 {
		c.offer.batchLimit = min(limit, batchCeiling)
	}
	return c.offer, nil
}

func (c *client) capabilities(ctx context.Context, server *conn) (*repb.ServerCapabilities, error) {
	answer, err := unary(ctx, c, server, repb.NewCapabilitiesClient(server).GetCapabilities, &repb.GetCapabilitiesRequest{InstanceName: c.instance})
	if low := answer.GetLowApiVersion().GetMajor(); err == nil && low > 2 {
		err = fmt.Errorf("it needs version %d of the Remote Execution API, and assay speaks version 2", low)
	}
	return answer, err
}

// ErrNoExecutor says that a server is only a cache.
var ErrNoExecutor = errors.New("it does not execute actions")

func (c *client) CheckExecutor(ctx context.Context) error {
	if c.executor == nil {
		return ErrNoExecutor
	}
	answer, err := c.capabilities(ctx, c.executor)
	switch execution := answer.GetExecutionCapabilities(); {
	case err != nil:
		return err
	case !execution.GetExecEnabled():
		return ErrNoExecutor
	case execution.GetDigestFunction() != repb.DigestFunction_SHA256 && !slices.Contains(execution.GetDigestFunctions(), repb.DigestFunction_SHA256):
		return fmt.Errorf("%w with SHA-256 digests", ErrNoExecutor)
	}
	return nil
}
