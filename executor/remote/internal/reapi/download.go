package reapi

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/bytestream"
	"google.golang.org/grpc/codes"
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
	switch {
	case err == nil:
		all.blobs[d] = data
	case errors.Is(err, ErrDamaged), hasCode(err, codes.DataLoss, codes.Internal): // A server may find the damage first.
		all.damaged = true
	case !hasCode(err, codes.NotFound):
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
		group.Go(func() error { return c.readBatch(inGroup, batch, all) })
	}
	group.Go(func() error { return c.readEach(inGroup, single, transfers, all) })
	err := group.Wait()
	if err == nil && all.damaged {
		err = ErrDamaged
	}
	return all.blobs, err
}

func (c *Client) readBatch(ctx context.Context, batch []Digest, all *downloads) error {
	if c.noBatchRead.Load() {
		return c.readEach(ctx, batch, streams, all)
	}
	request := &repb.BatchReadBlobsRequest{InstanceName: c.instance}
	for _, d := range batch {
		request.Digests = append(request.Digests, d.message())
	}
	if c.offer.Zstd {
		request.AcceptableCompressors = []repb.Compressor_Value{repb.Compressor_ZSTD}
	}
	answer, err := unary(ctx, c, c.cache, repb.NewContentAddressableStorageClient(c.cache).BatchReadBlobs, request)
	if hasCode(err, codes.Unimplemented) {
		c.noBatchRead.Store(true)
		return c.readEach(ctx, batch, streams, all)
	} else if err != nil {
		return err
	}
	var again []Digest
	for _, item := range answer.GetResponses() {
		d, ok := parseDigest(item.GetDigest())
		if !ok || !slices.Contains(batch, d) {
			continue
		}
		var data []byte
		err := c.statusError(item.GetStatus())
		if err == nil {
			data, err = verify(d, item.GetData(), item.GetCompressor() == repb.Compressor_ZSTD)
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
			err := c.retry(ctx, c.cache, func(ctx context.Context) (err error) {
				data, err = c.read(ctx, d)
				return err
			})
			return all.add(d, data, err)
		})
	}
	return group.Wait()
}

func (c *Client) read(ctx context.Context, d Digest) ([]byte, error) {
	stream, err := bytestream.NewByteStreamClient(c.cache).Read(ctx, &bytestream.ReadRequest{ResourceName: c.resource("", d)})
	if err != nil {
		return nil, err
	}
	// Compression can add a little.
	for data := []byte{}; int64(len(data)) <= 2*d.Size+chunkSize; {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return verify(d, data, c.offer.Zstd)
		} else if err != nil {
			return nil, err
		}
		data = append(data, chunk.GetData()...)
	}
	return nil, ErrDamaged
}
