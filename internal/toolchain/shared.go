package toolchain

import (
	"context"

	"github.com/assay-build/assay/cas"
)

// SharedFiles is a cache of compiled files that other machines fill too. A catalog
// holds the keys of one kind of build. Its faults are misses.
type SharedFiles interface {
	FindFile(ctx context.Context, catalog, key cas.Digest) (content []byte, found bool)
	// ShareFiles returns at once. The files, given by their paths, must not change.
	ShareFiles(catalog cas.Digest, paths map[cas.Digest]string)
}
