package reapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"
)

// downloadLimit bounds what a digest from the cluster can make assay allocate.
const downloadLimit = 1 << 30

// digestFunction goes in every request. NativeLink takes an unset one for its own default.
const digestFunction = repb.DigestFunction_SHA256

// Digest names a blob by its SHA-256 hash and size.
type Digest struct {
	Hash [sha256.Size]byte
	Size int64
}

func (d Digest) String() string {
	return hex.EncodeToString(d.Hash[:]) + "/" + strconv.FormatInt(d.Size, 10)
}

func (d Digest) message() *repb.Digest {
	return &repb.Digest{Hash: hex.EncodeToString(d.Hash[:]), SizeBytes: d.Size}
}

func parseDigest(m *repb.Digest) (Digest, bool) {
	hash, err := hex.DecodeString(m.GetHash())
	if err != nil || len(hash) != sha256.Size || m.GetSizeBytes() < 0 {
		return Digest{}, false
	}
	return Digest{[sha256.Size]byte(hash), m.GetSizeBytes()}, true
}

// marshal writes fields in the order of their numbers, which is the canonical
// form that digests need. Every string in m must be UTF-8.
func marshal(m proto.Message) []byte {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m) // Nothing else can fail.
	return data
}

// Blob is content to upload, from memory or from a file.
type Blob struct {
	Digest Digest
	data   []byte
	path   string
}

// NewBlob keeps data, which must not change.
func NewBlob(data []byte) Blob {
	return Blob{Digest: Digest{sha256.Sum256(data), int64(len(data))}, data: data}
}

// FileBlob hashes a file, and reads it again if the cluster lacks it.
func FileBlob(path string) (Blob, error) {
	digest, err := CopyFile(io.Discard, path)
	return Blob{Digest: digest, path: path}, err
}

// CopyFile writes a file to w, and returns the digest of what it wrote.
func CopyFile(w io.Writer, path string) (Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return Digest{}, err
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(w, hash), file)
	return Digest{[sha256.Size]byte(hash.Sum(nil)), size}, errors.Join(err, file.Close())
}

// ErrChanged says that a file is no longer what FileBlob hashed.
var ErrChanged = errors.New("a file changed while it was being sent")

// writeTo fails after the last byte if the content is not the digest's.
func (b Blob) writeTo(w io.Writer) error {
	if b.path == "" {
		_, err := w.Write(b.data)
		return err
	}
	file, err := os.Open(b.path)
	if err != nil {
		return ErrChanged
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(hash, w), io.LimitReader(file, b.Digest.Size)); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), b.Digest.Hash[:]) {
		return ErrChanged
	}
	return nil
}

// Neither constructor can fail with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

// ErrDamaged says that the cluster could not give a blob as its digest names it.
var ErrDamaged = errors.New("a blob in its cache is damaged")

// verify returns the content of a download if that is what the digest names.
func verify(d Digest, data []byte, compressed bool) ([]byte, error) {
	var err error
	if compressed {
		data, err = decompressor().DecodeAll(data, make([]byte, 0, d.Size))
	}
	if err != nil || NewBlob(data).Digest != d {
		return nil, ErrDamaged
	}
	return data, nil
}

// split groups digests into batches within the server's limit, and sets aside
// those that go by ByteStream.
func (c *Client) split(digests []Digest) (batches [][]Digest, large []Digest) {
	const (
		// overhead exceeds what an item adds to a message besides its content.
		overhead = 128
		// Servers work through a batch in turn, so several small ones end sooner.
		items = 256
	)
	var room int64
	for _, d := range digests {
		cost := d.Size + overhead
		if cost > c.offer.batchLimit {
			large = append(large, d)
			continue
		}
		if cost > room || len(batches[len(batches)-1]) == items {
			batches, room = append(batches, nil), c.offer.batchLimit
		}
		batches[len(batches)-1], room = append(batches[len(batches)-1], d), room-cost
	}
	return batches, large
}
