package direct

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/sharing"
)

// Cache holds the tools' results, a file for each. Any may be removed at any time.
type Cache struct {
	Dir string
	// shared, which may be nil, is asked for what Dir lacks, and is offered all that is used.
	shared *sharing.Catalog
	ctx    context.Context //nolint:containedctx // It is the session's.
}

// private is the cache for what holds only on this machine.
func (c Cache) private() Cache { return Cache{Dir: c.Dir} }

// An archive is a first line, and then members with a header each. The size is among the header's fields.
const (
	archiveStart, headerSize = len("!<arch>\n"), 60
	sizeFrom, sizeTo         = 48, 58
)

// sealHeader comes between a file's content and its digest. That makes the digest a member
// of an archive, and the tools pass over one with such a name.
var sealHeader = fmt.Sprintf("%-16s%-12d%-6d%-6d%-8o%-10d`\n", "assay.sum", 0, 0, 0, 0o644, len(cas.Digest{}))

// touchAfter is how stale a file's time may grow while it is used. It orders collection.
const touchAfter = time.Hour

func (c Cache) path(key cas.Digest) string {
	name := key.String()
	return filepath.Join(c.Dir, name[:2], name)
}

func unseal(data []byte) (content []byte, ok bool) {
	end := len(data) - len(cas.Digest{})
	if end < headerSize || cas.Sum(data[:end-headerSize]) != cas.Digest(data[end:]) {
		return nil, false
	}
	return data[:end-headerSize], true
}

// get reports false for a file that is absent or damaged.
func (c Cache) get(key cas.Digest) (content []byte, ok bool) {
	data, _ := os.ReadFile(c.path(key))
	if content, ok = unseal(data); !ok {
		data, _ = c.shared.Fetch(c.ctx, key)
		content, ok = unseal(data)
		return content, ok && c.put(key, content)
	}
	c.shared.Offer(key, c.path(key))
	if info, err := os.Stat(c.path(key)); err == nil && time.Since(info.ModTime()) > touchAfter {
		_ = os.Chtimes(c.path(key), time.Time{}, time.Now()) // At worst it is collected early.
	}
	return content, true
}

func (c Cache) has(key cas.Digest) bool {
	_, ok := c.get(key)
	return ok
}

// put reports whether the content was stored. If not, it is only made again.
func (c Cache) put(key cas.Digest, content []byte) bool {
	sum := cas.Sum(content)
	if os.MkdirAll(filepath.Dir(c.path(key)), 0o700) != nil || store.WriteFile(c.path(key), bytes.Join([][]byte{content, []byte(sealHeader), sum[:]}, nil)) != nil {
		return false
	}
	c.shared.Offer(key, c.path(key))
	return true
}

// mark stores that a key's fact holds.
func (c Cache) mark(key cas.Digest) {
	if !c.has(key) {
		c.put(key, nil)
	}
}

// exportDigest covers an archive's first member, which is all that a compiler or vet reads of an import.
func exportDigest(archive []byte) cas.Digest {
	if len(archive) > archiveStart+headerSize {
		header, rest := archive[archiveStart:], archive[archiveStart+headerSize:]
		if size, err := strconv.Atoi(string(bytes.TrimSpace(header[sizeFrom:sizeTo]))); err == nil && size <= len(rest) {
			return cas.Sum(rest[:size])
		}
	}
	return cas.Sum(archive)
}

// keyVersion is in every key. Raise it when a tool is run in another way.
const keyVersion = "direct/1"

// settingsOf covers the toolchain and the flags that reach every tool.
func settingsOf(m *listing.Module) cas.Digest {
	parts := []string{keyVersion, strconv.FormatBool(m.Options.Race), m.Options.Values["trimpath"]}
	for _, input := range m.Tools.Inputs {
		parts = append(parts, string(input.Digest[:]))
	}
	for _, tool := range []string{"vet", "cover"} {
		parts = append(parts, m.Toolchain.Digest(filepath.Join(m.Env.Settings["GOTOOLDIR"], tool)))
	}
	for _, name := range gocmd.TargetSettings {
		if name != "GOFLAGS" {
			parts = append(parts, m.Env.Settings[name])
		}
	}
	return cas.Join(parts...)
}

func (s *session) key(parts ...string) cas.Digest {
	return cas.Join(append([]string{string(s.settings[:])}, parts...)...)
}
