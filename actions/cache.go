package actions

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// Cache is the result cache in one folder. Any number of processes and
// goroutines may use it at once. It holds no lock between calls. Whatever is
// missing or damaged in it is a miss.
type Cache struct {
	store  *store.Store
	blobs  *cas.Blobs
	tables sync.Map // cas.Digest to []Input

	mu sync.Mutex
	// compared holds comparisons that the next Commit stores.
	compared map[comparison]rows
	// needed is the largest number of tables that one lookup has named.
	needed int
}

// Open makes the folder if need be.
func Open(dir string) (*Cache, error) {
	s, err := store.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Cache{store: s, blobs: cas.NewBlobs(filepath.Join(dir, "blobs"))}, nil
}

// Read returns the content of a result's file.
func (c *Cache) Read(r Result, name string) ([]byte, error) {
	i := slices.IndexFunc(r.Files, func(f File) bool { return f.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the result has no file named %s", name)
	}
	if file := r.Files[i]; file.blob != (cas.Digest{}) {
		return c.blobs.Get(file.blob)
	}
	return r.Files[i].Data, nil
}

func (c *Cache) table(digest cas.Digest) ([]Input, bool) {
	if known, ok := c.tables.Load(digest); ok {
		return known.([]Input), true
	}
	data, err := c.blobs.Get(digest)
	if err != nil {
		return nil, false
	}
	inputs, ok := decodeTable(data)
	if ok {
		c.tables.Store(digest, inputs)
	}
	return inputs, ok
}

// forget keeps a long session's memory flat. Once the tables in memory far
// outnumber those that a lookup needs, it drops all that these answers do not name.
func (c *Cache) forget(answers []Answer) {
	named := map[cas.Digest]bool{}
	for _, a := range answers {
		for _, n := range a.entries {
			named[n.code.table], named[n.paths.table] = true, true
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.needed = max(c.needed, len(named))
	var spare []cas.Digest
	for key := range c.tables.Range {
		if digest := key.(cas.Digest); !named[digest] {
			spare = append(spare, digest)
		}
	}
	if len(spare) > c.needed {
		for _, digest := range spare {
			c.tables.Delete(digest)
		}
	}
}

// inputs returns the rows of an excerpt.
func (c *Cache) inputs(x excerpt) ([]Input, bool) {
	if len(x.rows) == 0 {
		return nil, true
	}
	table, ok := c.table(x.table)
	if !ok {
		return nil, false
	}
	var inputs []Input
	for i := range x.rows.all() {
		if i >= len(table) {
			return nil, false
		}
		inputs = append(inputs, table[i])
	}
	return inputs, true
}
