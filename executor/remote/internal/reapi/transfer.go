package reapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/bytestream"
	"google.golang.org/grpc/codes"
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
		request := &repb.FindMissingBlobsRequest{InstanceName: c.instance, DigestFunction: digestFunction}
		for _, d := range digests {
			if limit := c.offer.blobLimit; limit > 0 && d.Size > limit {
				return fmt.Errorf("it takes no blob above %d bytes, and one has %d", limit, d.Size)
			}
			request.BlobDigests = append(request.BlobDigests, d.message())
		}
		answer, err := unary(ctx, c, c.cache, repb.NewContentAddressableStorageClient(c.cache).FindMissingBlobs, request)
		if err != nil {
			return err
		}
		for _, item := range answer.GetMissingBlobDigests() {
			if d, ok := parseDigest(item); ok && blobs[d].Digest == d {
				missing = append(missing, d)
			}
		}
	}
	batches, large := c.split(missing)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	send := func(rpc func(context.Context) error) { group.Go(func() error { return c.retry(ctx, c.cache, rpc) }) }
	for _, d := range large {
		send(func(ctx context.Context) error { return c.write(ctx, blobs[d]) })
	}
	for _, batch := range batches {
		send(func(ctx context.Context) error { return c.writeBatch(ctx, batch, blobs) })
	}
	return group.Wait()
}

func (c *Client) writeBatch(ctx context.Context, batch []Digest, blobs map[Digest]Blob) error {
	request := &repb.BatchUpdateBlobsRequest{InstanceName: c.instance, DigestFunction: digestFunction}
	for _, d := range batch {
		var content bytes.Buffer
		if err := blobs[d].writeTo(&content); err != nil {
			return err
		}
		item := &repb.BatchUpdateBlobsRequest_Request{Digest: d.message(), Data: content.Bytes()}
		if c.offer.zstdBatches {
			if packed := compressor().EncodeAll(item.Data, nil); len(packed) < len(item.Data) {
				item.Data, item.Compressor = packed, repb.Compressor_ZSTD
			}
		}
		request.Requests = append(request.Requests, item)
	}
	answer, err := repb.NewContentAddressableStorageClient(c.cache).BatchUpdateBlobs(ctx, request)
	for _, item := range answer.GetResponses() {
		err = cmp.Or(err, c.statusError(item.GetStatus()))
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
	stream, err := bytestream.NewByteStreamClient(c.cache).Write(ctx)
	if err != nil {
		return err
	}
	out := &chunks{send: stream.Send, name: c.resource("uploads/"+newUUID()+"/", blob.Digest)}
	if c.offer.Zstd {
		encoder, _ := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)) // The options are valid.
		if err = blob.writeTo(encoder); err == nil {
			err = encoder.Close()
		}
	} else {
		err = blob.writeTo(out)
	}
	if err == nil {
		err = out.flush(len(out.held), true)
	}
	// Send gives io.EOF once the server has ended the call.
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	answer, err := stream.CloseAndRecv()
	// A blob that the server already has ends the call early, with its size or -1.
	if size := answer.GetCommittedSize(); err == nil && size != blob.Digest.Size && (!c.offer.Zstd || size != -1 && size != out.offset) {
		return &statusError{code: codes.Aborted, message: "an upload was cut short"}
	}
	return err
}

// chunks turns content into WriteRequests. It holds the last bytes back, as
// some servers want finish_write on the message that carries them.
type chunks struct {
	send   func(*bytestream.WriteRequest) error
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
	request := &bytestream.WriteRequest{ResourceName: s.name, WriteOffset: s.offset, FinishWrite: last, Data: s.held[:size]}
	s.name, s.offset, s.held = "", s.offset+int64(size), s.held[size:]
	return s.send(request)
}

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
	request := &repb.BatchReadBlobsRequest{InstanceName: c.instance, DigestFunction: digestFunction}
	for _, d := range batch {
		request.Digests = append(request.Digests, d.message())
	}
	if c.offer.Zstd {
		request.AcceptableCompressors = []repb.Compressor_Value{repb.Compressor_ZSTD}
	}
	answer, err := unary(ctx, c, c.cache, repb.NewContentAddressableStorageClient(c.cache).BatchReadBlobs, request)
	if hasCode(err, codes.Unimplemented, codes.InvalidArgument) { // The second is how Buildbarn refuses a batch's size.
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
