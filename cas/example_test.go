package cas_test

import (
	"fmt"
	"log"
	"os"

	"github.com/assay-build/assay/cas"
)

// A blob is stored, and found again by the digest of its content.
func Example() {
	dir, err := os.MkdirTemp("", "blobs")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	blobs := cas.NewBlobs(dir)
	if _, err := blobs.Put([]byte("hello")); err != nil {
		log.Panic(err)
	}
	digest := cas.Sum([]byte("hello"))
	data, err := blobs.Get(digest)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%.12s holds %s\n", digest, data)
	// Output: ea8f163db386 holds hello
}
