// Package cas names content by its BLAKE3 digest. It keeps blobs on disk and
// remembers the digests of files, so that an unchanged file is not read twice.
package cas

import (
	"encoding/hex"

	"github.com/zeebo/blake3"

	"github.com/assay-build/assay/internal/store"
)

// Digest is a BLAKE3 hash. The zero Digest stands for something absent.
type Digest [32]byte

// Sum returns the digest of data.
func Sum(data []byte) Digest { return blake3.Sum256(data) }

// Join returns the digest of a list of strings. No two lists share an encoding.
func Join(parts ...string) Digest {
	var e store.Encoder
	for _, part := range parts {
		e.Text(part)
	}
	return Sum(e)
}

// String returns the digest in hexadecimal.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }
