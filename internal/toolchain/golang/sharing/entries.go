package sharing

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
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

const (
	// cgoMember is the padded name of the first C object in the archive of a package that uses cgo.
	cgoMember = "_x001.o         "
	// standardC is how the debugging information of the standard library's C code names its folders.
	standardC = "/_/GOROOT/src/"
	// netC marks package net, whose C code is all generated. No importer inlines from that file.
	netC = "$GOROOT/src/net/cgo_unix_cgo.go"
)

func keyOf(action []byte) cas.Digest { return cas.Join("go command", string(action)) }

// keyWithC is for the standard library's C code, which includes only the C library's headers.
func (c *Catalog) keyWithC(action []byte) cas.Digest {
	return cas.Join("go command with C", string(action), c.cLibrary.String())
}

// cLibrary stands for the headers of this machine's C library. That of glibc holds its version.
func cLibrary() cas.Digest {
	features, _ := os.ReadFile("/usr/include/features.h") // The go command's key still has the compiler's version.
	return cas.Join(string(features), os.Getenv("CPATH"), os.Getenv("C_INCLUDE_PATH"))
}

// get looks in this machine's two caches, and then in the shared one.
func (c *Catalog) get(ctx context.Context, action []byte) (entry, bool) {
	for _, local := range []entries{c.own(), c.fetched()} {
		if found, ok := local.get(action); ok {
			c.offerEntry(action, found)
			return found, true
		}
	}
	for _, key := range []cas.Digest{keyOf(action), c.keyWithC(action)} {
		if content, shared := c.Fetch(ctx, key); shared {
			found, err := c.fetched().put(action, content)
			if err == nil {
				c.Offer(key, found.path) // That keeps it among the catalog's most recent.
			}
			return found, err == nil
		}
	}
	return entry{}, false
}

func (c *Catalog) put(action, content []byte) (entry, error) {
	made, err := c.own().put(action, content)
	if err == nil {
		c.offerEntry(action, made)
	}
	return made, err
}

// offerEntry keeps back what the go command's key does not vouch for on another machine.
func (c *Catalog) offerEntry(action []byte, e entry) {
	content, err := os.ReadFile(e.path)
	switch sum := sha256.Sum256(content); {
	case err != nil, !bytes.Equal(sum[:], e.output):
		// The go command notices damage to its own cache only by the size.
	case bytes.HasPrefix(content, []byte("go index v")):
		// The index of a folder is keyed by the files' times.
	case !bytes.Contains(content, []byte(cgoMember)):
		c.Offer(keyOf(action), e.path)
	case bytes.Contains(content, []byte(standardC)), bytes.Contains(content, []byte(netC)):
		// Other C code may include any header, and no key covers those.
		c.Offer(c.keyWithC(action), e.path)
	}
}
