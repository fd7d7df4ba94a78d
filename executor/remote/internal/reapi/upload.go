package reapi

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/executor/remote/internal/rpc"
	"github.com/assay-build/assay/executor/remote/internal/wire"
)

const (
	// transfers is how many batches or streams one caller has under way.
	transfers = 8
	// queryLimit keeps a FindMissingBlobs request under a megabyte.
	queryLimit = 10_000
	chunkSize  = 256 << 10
)

// upload is one call of Upload, for the others that need its blobs.
type upload struct {
	done chan struct{}
	err  error
}

// Upload returns once the cluster has every blob. It sends only those that are
// missing there, and each once however many callers need it.
func (c *Client) Upload(ctx context.Context, blobs []Blob) error {
	own := &upload{done: make(chan struct{})}
	claimed, awaited := map[Digest]Blob{}, map[*upload]bool{own: true}
	c.mu.Lock()
	for _, blob := range blobs {
		if other := c.uploads[blob.Digest]; other != nil {
			awaited[other] = true
		} else if blob.Digest.Size > 0 { // Every server has the empty blob.
			c.uploads[blob.Digest], claimed[blob.Digest] = own, blob
		}
	}
	c.mu.Unlock()
	if own.err = c.sendMissing(ctx, claimed); own.err != nil {
		c.forget(slices.Collect(maps.Values(claimed)))
	}
	close(own.done)
	for u := range awaited {
		if <-u.done; u.err != nil {
			return u.err
		}
	}
	return nil
}

// forget makes the next Upload ask about these blobs again.
func (c *Client) forget(blobs []Blob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, blob := range blobs {
		delete(c.uploads, blob.Digest)
	}
}

func (c *Client) sendMissing(ctx context.Context, blobs map[Digest]Blob) error {
	var missing []Digest
	for digests := range slices.Chunk(slices.Collect(maps.Keys(blobs)), queryLimit) {
		request := c.request()
		for _, d := range digests {
			if limit := c.offer.blobLimit; limit > 0 && d.Size > limit {
				return fmt.Errorf("it takes no blob above %d bytes, and one has %d", limit, d.Size)
			}
			request = request.Add(2, d.encode())
		}
		answer, err := c.call(ctx, c.cache, "ContentAddressableStorage/FindMissingBlobs", request)
		if err != nil {
			return err
		}
		for item := range answer.All(2) {
			if d, ok := decodeDigest(item); ok && blobs[d].Digest == d {
				missing = append(missing, d)
			}
		}
	}
	batches, large := c.split(missing)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, d := range large {
		group.Go(func() error { return c.retry(ctx, func() error { return c.write(ctx, blobs[d]) }) })
	}
	for _, batch := range batches {
		group.Go(func() error { return c.retry(ctx, func() error { return c.writeBatch(ctx, batch, blobs) }) })
	}
	return group.Wait()
}

func (c *Client) writeBatch(ctx context.Context, batch []Digest, blobs map[Digest]Blob) error {
	request := c.request()
	for _, d := range batch {
		var content bytes.Buffer
		if err := blobs[d].writeTo(&content); err != nil {
			return err
		}
		data, form := content.Bytes(), int64(0)
		if c.offer.zstdBatches {
			if packed := compressor().EncodeAll(data, nil); len(packed) < len(data) {
				data, form = packed, zstdCompressor
			}
		}
		request = request.Add(2, wire.Message{}.Add(1, d.encode()).Add(2, data).AddInt(3, form))
	}
	answer, err := c.cache.Call(ctx, service+"ContentAddressableStorage/BatchUpdateBlobs", request)
	for item := range answer.All(1) {
		if err == nil {
			err = c.cache.Status(item.Get(2))
		}
	}
	return err
}

// resource names a blob for ByteStream.
func (c *Client) resource(prefix string, d Digest) string {
	if c.instance != "" {
		prefix = c.instance + "/" + prefix
	}
	if c.offer.Zstd {
		return prefix + "compressed-blobs/zstd/" + d.String()
	}
	return prefix + "blobs/" + d.String()
}

func (c *Client) write(ctx context.Context, blob Blob) error {
	stream := &chunks{name: c.resource("uploads/"+newUUID()+"/", blob.Digest)}
	answer, err := c.cache.Upload(ctx, "/google.bytestream.ByteStream/Write", func(send rpc.Receiver) (err error) {
		if stream.send = send; c.offer.Zstd {
			err = stream.compress(blob)
		} else {
			err = blob.writeTo(stream)
		}
		if err != nil {
			return err
		}
		return stream.flush(len(stream.held), true)
	})
	// A blob that the server already has ends the call early, with its size or -1.
	if size := answer.Int(1); err == nil && size != blob.Digest.Size && (!c.offer.Zstd || size != -1 && size != stream.offset) {
		return &rpc.Error{Code: rpc.Aborted, Message: "an upload was cut short"}
	}
	return err
}

// chunks turns content into WriteRequests. It holds the last bytes back, as
// some servers want finish_write on the message that carries them.
type chunks struct {
	send   rpc.Receiver
	name   string
	offset int64
	held   []byte
}

func (s *chunks) Write(data []byte) (int, error) {
	for s.held = append(s.held, data...); len(s.held) > chunkSize; {
		if err := s.flush(chunkSize, false); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (s *chunks) flush(size int, last bool) error {
	request := wire.Message{}.AddText(1, s.name).AddInt(2, s.offset).AddBool(3, last).Add(10, s.held[:size])
	s.name, s.offset, s.held = "", s.offset+int64(size), s.held[size:]
	return s.send(request)
}

func (s *chunks) compress(blob Blob) error {
	encoder, err := zstd.NewWriter(s, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err == nil {
		err = blob.writeTo(encoder)
	}
	if err != nil {
		return err
	}
	return encoder.Close()
}
