package trace

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/sandbox"
)

// loaderCache tells the C library's loader where each shared library is. It changes with
// every library that is installed, so a trace holds only its entries for those that were looked for.
const loaderCache = "/etc/ld.so.cache"

// libraryName returns the name under which the loader may have looked a path up, or "".
func libraryName(path string) string {
	if name := filepath.Base(path); path != loaderCache && (strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.")) {
		return name
	}
	return ""
}

// onlyLoads reports whether some processes read the loader's cache for no more than that.
func onlyLoads(accesses []sandbox.Access) bool {
	ran := func(prefix string) bool {
		return slices.ContainsFunc(accesses, func(a sandbox.Access) bool {
			return a.Ops&sandbox.Exec != 0 && strings.HasPrefix(filepath.Base(a.Path), prefix)
		})
	}
	return ran("ld-") && !ran("ldconfig")
}

// library covers the cache's entries for a name, in their order.
func (v *View) library(name string) graph.File {
	entries, file := v.libraries(), v.File(v.Name(graph.Content, loaderCache))
	if entries != nil {
		file.Digest = cas.Join(entries[name]...)
	}
	return file
}

// readLoaderCache returns each name's entries, or nil if there is no cache in the known
// format: struct cache_file_new in glibc's sysdeps/generic/dl-cache.h.
func readLoaderCache(path string) map[string][]string {
	const magic, headerSize, entrySize = "glibc-ld.so.cache1.1", 48, 24
	data, _ := os.ReadFile(path) // Then its digest says why.
	start := bytes.Index(data, []byte(magic))
	if start < 0 || len(data)-start < headerSize {
		return nil
	}
	data = data[start:]
	number := func(at int) int { return int(binary.NativeEndian.Uint32(data[at:])) }
	text := func(at int) string {
		text, _, _ := bytes.Cut(data[min(number(at), len(data)):], []byte{0})
		return string(text)
	}
	entries, end := map[string][]string{}, headerSize+entrySize*number(len(magic))
	if end > len(data) {
		return nil
	}
	for at := headerSize; at < end; at += entrySize {
		// The other fields say which processors it is for.
		entries[text(at+4)] = append(entries[text(at+4)], string(data[at:at+4]), text(at+8), string(data[at+12:at+entrySize]))
	}
	return entries
}
