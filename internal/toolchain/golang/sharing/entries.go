package sharing

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// entry is one of the go command's results: a file, and the SHA-256 of its content.
type entry struct {
	path   string
	output []byte
	size   int64
}

// entries keeps them as the go command does: a line under the action's id names a file under its content's.
// If that format changes, the two only cease to see each other's entries.
type entries struct{ dir, actionSuffix, outputSuffix string }

const (
	entryFormat = "v1 %x %x %20d %20d\n"
	// touchAfter is how stale a file's time may grow while it is used. Both caches drop their oldest.
	touchAfter = time.Hour
)

// own is the go command's cache, which gets what this machine compiles.
func (c *Catalog) own() entries { return entries{c.goCache, "-a", "-d"} }

// fetched lies in assay's store, so that the user's own `go build` links no other machine's files.
func (c *Catalog) fetched() entries { return entries{dir: c.cache.Dir} }

func (e entries) path(id []byte, suffix string) string {
	return filepath.Join(e.dir, fmt.Sprintf("%x", id[:1]), fmt.Sprintf("%x%s", id, suffix))
}

func (e entries) get(action []byte) (found entry, ok bool) {
	var (
		named []byte
		made  int64
	)
	index := e.path(action, e.actionSuffix)
	line, _ := os.ReadFile(index)
	if _, err := fmt.Sscanf(string(line), "v1 %x %x %d %d\n", &named, &found.output, &found.size, &made); err != nil || !bytes.Equal(named, action) || len(found.output) != sha256.Size {
		return entry{}, false
	}
	found.path = e.path(found.output, e.outputSuffix)
	info, err := os.Stat(found.path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != found.size {
		return entry{}, false
	}
	for _, path := range []string{index, found.path} {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > touchAfter {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst it is dropped early.
		}
	}
	return found, true
}

func (e entries) put(action, content []byte) (entry, error) {
	sum := sha256.Sum256(content)
	made := entry{e.path(sum[:], e.outputSuffix), sum[:], int64(len(content))}
	if held, err := os.ReadFile(made.path); err != nil || !bytes.Equal(held, content) {
		if err := write(made.path, content); err != nil {
			return entry{}, err
		}
	}
	return made, write(e.path(action, e.actionSuffix), fmt.Appendf(nil, entryFormat, action, sum, made.size, time.Now().UnixNano()))
}

// write gives a file its folder's permissions, as several users may share the go command's cache.
func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	} else if err := store.WriteFile(path, content); err != nil {
		return err
	}
	return os.Chmod(path, folder.Mode().Perm()&0o666)
}

func keyOf(action []byte) cas.Digest { return cas.Join("go command", string(action)) }

// get looks in this machine's two caches, and then in the shared one.
func (c *Catalog) get(ctx context.Context, action []byte) (entry, bool) {
	for _, local := range []entries{c.own(), c.fetched()} {
		if found, ok := local.get(action); ok {
			c.offerEntry(action, found)
			return found, true
		}
	}
	content, shared := c.Fetch(ctx, keyOf(action))
	if !shared {
		return entry{}, false
	}
	found, err := c.fetched().put(action, content)
	if err == nil {
		c.Offer(keyOf(action), found.path) // That keeps it among the catalog's most recent.
	}
	return found, err == nil
}

func (c *Catalog) put(action, content []byte) (entry, error) {
	made, err := c.own().put(action, content)
	if err == nil {
		c.offerEntry(action, made)
	}
	return made, err
}

// offerEntry keeps back two kinds. The go command keys its index of a folder by the files' times,
// which say nothing on another machine. And it notices damage to its own cache only by the size.
func (c *Catalog) offerEntry(action []byte, e entry) {
	const indexStart = "go index v"
	file, err := os.Open(e.path)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	start, hash := make([]byte, len(indexStart)), sha256.New()
	if n, _ := file.ReadAt(start, 0); string(start[:n]) == indexStart {
		return
	}
	if _, err := io.Copy(hash, file); err == nil && bytes.Equal(hash.Sum(nil), e.output) {
		c.Offer(keyOf(action), e.path)
	}
}
