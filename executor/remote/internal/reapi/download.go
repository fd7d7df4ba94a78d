package reapi

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/executor/remote/internal/rpc"
	"github.com/assay-build/assay/executor/remote/internal/wire"
)

// streams is how many small blobs are read at once from a server without batches.
const streams = 64

// downloads gathers the blobs of one Download.
type downloads struct {
	mu      sync.Mutex
	blobs   map[Digest][]byte
	damaged bool
}

// add takes the outcome for one blob, and returns an error that concerns more.
func (all *downloads) add(d Digest, data []byte, err error) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch code := rpc.CodeOf(err); {
	case err == nil:
		all.blobs[d] = data
	case errors.Is(err, ErrDamaged), code == rpc.DataLoss, code == rpc.Internal: // A server may find the damage first.
		all.damaged = true
	case code != rpc.NotFound:
		return err
	}
	return nil
}

// Download returns the blobs that the cluster has, each verified against its
// digest. With ErrDamaged it still returns all the sound ones.
func (c *Client) Download(ctx context.Context, digests []Digest) (map[Digest][]byte, error) {
	all := &downloads{blobs: map[Digest][]byte{NewBlob(nil).Digest: {}}}
	batches, single := c.split(slices.DeleteFunc(slices.Clone(digests), func(d Digest) bool { return d.Size == 0 || d.Size > downloadLimit }))
	group, inGroup := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, batch := range batches {
		group.Go(func() error {
			err := c.readBatch(inGroup, batch, all)
			if rpc.CodeOf(err) == rpc.Unimplemented {
				return c.readEach(inGroup, batch, streams, all)
			}
			return err
		})
	}
	group.Go(func() error { return c.readEach(inGroup, single, transfers, all) })
	err := group.Wait()
	if err == nil && all.damaged {
		err = ErrDamaged
	}
	return all.blobs, err
}

func (c *Client) readBatch(ctx context.Context, batch []Digest, all *downloads) error {
	c.mu.Lock()
	lacking := c.noBatchRead
	c.mu.Unlock()
	if lacking {
		return &rpc.Error{Code: rpc.Unimplemented}
	}
	request := c.request()
	for _, d := range batch {
		request = request.Add(2, d.encode())
	}
	if c.offer.Zstd {
		request = request.Add(3, []byte{zstdCompressor})
	}
	answer, err := c.call(ctx, c.cache, "ContentAddressableStorage/BatchReadBlobs", request)
	if rpc.CodeOf(err) == rpc.Unimplemented {
		c.mu.Lock()
		c.noBatchRead = true
		c.mu.Unlock()
	}
	if err != nil {
		return err
	}
	var again []Digest
	for item := range answer.All(1) {
		d, ok := decodeDigest(item.Get(1))
		if !ok || !slices.Contains(batch, d) {
			continue
		}
		var data []byte
		err := c.cache.Status(item.Get(3))
		if err == nil {
			data, err = verify(d, item.Get(2), item.Int(4) == zstdCompressor)
		}
		if transient(err) {
			again = append(again, d)
		} else if err := all.add(d, data, err); err != nil {
			return err
		}
	}
	return c.readEach(ctx, again, streams, all)
}

func (c *Client) readEach(ctx context.Context, digests []Digest, width int, all *downloads) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for _, d := range digests {
		group.Go(func() error {
			var data []byte
			err := c.retry(ctx, func() (err error) {
				data, err = c.read(ctx, d)
				return err
			})
			return all.add(d, data, err)
		})
	}
	return group.Wait()
}

func (c *Client) read(ctx context.Context, d Digest) ([]byte, error) {
	var data []byte
	err := c.cache.Download(ctx, "/google.bytestream.ByteStream/Read", wire.Message{}.AddText(1, c.resource("", d)), func(m wire.Message) error {
		// Compression can add a little.
		if data = append(data, m.Get(10)...); int64(len(data)) > 2*d.Size+chunkSize {
			return ErrDamaged
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return verify(d, data, c.offer.Zstd)
}
