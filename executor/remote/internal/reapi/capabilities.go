package reapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/assay-build/assay/executor/remote/internal/rpc"
	"github.com/assay-build/assay/executor/remote/internal/wire"
)

const (
	// The values of DigestFunction and Compressor that the client uses.
	sha256Function = 1
	zstdCompressor = 1
	// batchCeiling keeps a batch below gRPC's usual limit on a message, 4 MiB.
	batchCeiling = 3 << 20
)

// Capabilities is what a cluster offers.
type Capabilities struct {
	// Version is the highest that the cache speaks.
	Version string
	// Writable says that this client may update the action cache.
	Writable bool
	// Zstd says that blobs can travel compressed.
	Zstd bool

	zstdBatches           bool
	batchLimit, blobLimit int64
}

// Connect asks what the cluster offers, and fails if that is not enough.
func (c *Client) Connect(ctx context.Context) (Capabilities, error) {
	answer, err := c.capabilities(ctx, c.cache)
	if err != nil {
		return Capabilities{}, err
	}
	cache, high := answer.Get(1), answer.Get(5)
	if !slices.Contains(cache.Ints(1), sha256Function) {
		return Capabilities{}, errors.New("it has no cache that takes SHA-256 digests")
	}
	c.offer = Capabilities{
		Version: fmt.Sprintf("%d.%d", high.Int(1), high.Int(2)), Writable: cache.Get(2).Int(1) != 0,
		Zstd: slices.Contains(cache.Ints(6), zstdCompressor), zstdBatches: slices.Contains(cache.Ints(7), zstdCompressor),
		batchLimit: batchCeiling, blobLimit: cache.Int(8),
	}
	if limit := cache.Int(4); limit > 0 {
		c.offer.batchLimit = min(limit, batchCeiling)
	}
	return c.offer, nil
}

func (c *Client) capabilities(ctx context.Context, conn *rpc.Conn) (wire.Message, error) {
	answer, err := c.call(ctx, conn, "Capabilities/GetCapabilities", c.request())
	if low := answer.Get(4).Int(1); err == nil && low > 2 {
		err = fmt.Errorf("it needs version %d of the Remote Execution API, and assay speaks version 2", low)
	}
	return answer, err
}

// ErrNoExecutor says that a server is only a cache.
var ErrNoExecutor = errors.New("it does not execute actions")

// CheckExecutor fails unless the executor takes this client's actions.
func (c *Client) CheckExecutor(ctx context.Context) error {
	if c.executor == nil {
		return ErrNoExecutor
	}
	answer, err := c.capabilities(ctx, c.executor)
	switch execution := answer.Get(2); {
	case err != nil:
		return err
	case execution.Int(2) == 0:
		return ErrNoExecutor
	case execution.Int(1) != sha256Function && !slices.Contains(execution.Ints(5), sha256Function):
		return fmt.Errorf("%w with SHA-256 digests", ErrNoExecutor)
	}
	return nil
}
