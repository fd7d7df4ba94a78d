// Package sharing lets machines share compiled packages. It keeps a catalog for each module,
// and serves the go command's own cache from it, as a GOCACHEPROG.
package sharing

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// Cache is the shared cache of one run. The zero Cache shares nothing.
type Cache struct {
	Files toolchain.SharedFiles
	// Dir is the store's folder for compiled packages.
	Dir string
}

// Catalog is one module's part of a Cache. A nil Catalog shares nothing. It is safe for concurrent use.
type Catalog struct {
	cache    Cache
	name     cas.Digest
	goCache  string
	cLibrary cas.Digest

	mu     sync.Mutex
	offers map[cas.Digest]string
}

// Catalog returns a module's. Its name only keeps it small: each key covers all that its file depends on.
func (c Cache) Catalog(m *listing.Module) *Catalog {
	if c.Files == nil {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(m.Env.Dir, "go.mod")) // It has just been listed.
	settings := m.Env.Settings
	name := cas.Join("go", modfile.ModulePath(text), settings["GOVERSION"], settings["GOOS"], settings["GOARCH"], strconv.FormatBool(m.Options.Race))
	return &Catalog{cache: c, name: name, goCache: settings["GOCACHE"], cLibrary: cLibrary(), offers: map[cas.Digest]string{}}
}

// Fetch returns the file that some machine offered under a key.
func (c *Catalog) Fetch(ctx context.Context, key cas.Digest) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	return c.cache.Files.FindFile(ctx, c.name, key)
}

// Offer notes a file that the build made or used. The next Flush shares it.
func (c *Catalog) Offer(key cas.Digest, path string) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.offers[key] = path
	}
}

// Flush shares what has been offered, in the background.
func (c *Catalog) Flush() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.offers) > 0 {
		c.cache.Files.ShareFiles(c.name, c.offers)
		c.offers = map[cas.Digest]string{}
	}
}
