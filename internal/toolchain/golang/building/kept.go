package building

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/upkeep"
)

// Kept holds the last test binary of each package, so that a rerun for a changed file,
// or of a failure, links nothing. Packages that share a binary share its file, by hard
// links. Beside each lies a label, which names its bytes and its Member.
// A Kept serves one run, and is safe for concurrent use.
type Kept struct {
	Dir, Scratch string
	// Plain keeps apart the binaries of runs in which only the go command may build.
	Plain bool

	mu sync.Mutex
	// stored holds the first slot of each Link, and fetched the run's copy of each content.
	stored  map[string]keptFile
	fetched map[cas.Digest]string
}

type keptFile struct {
	slot    string
	content cas.Digest
}

// slot depends on the package's folder, which the binary embeds.
func (k *Kept) slot(p *listing.Package, probed bool) string {
	parts := []string{p.Dir, strconv.FormatBool(probed), strconv.FormatBool(k.Plain)}
	for _, input := range p.Inputs() {
		parts = append(parts, input.Name, string(input.Digest[:]))
	}
	return filepath.Join(k.Dir, cas.Join(parts...).String())
}

// labelOf begins with a digest that covers the package's source and the rest of the label.
func labelOf(p *listing.Package, content cas.Digest, member string) []byte {
	seal := cas.Join(p.Snapshot().String(), content.String(), member)
	return slices.Concat(seal[:], content[:], []byte(member))
}

// Fetch gives a copy of a package's kept binary.
func (k *Kept) Fetch(p *listing.Package, probed bool) (Binary, bool) {
	const size = len(cas.Digest{})
	slot := k.slot(p, probed)
	label, _ := os.ReadFile(slot + upkeep.LabelSuffix)
	if len(label) < 2*size {
		return Binary{}, false
	}
	content, member := cas.Digest(label[size:]), string(label[2*size:])
	if !bytes.Equal(label, labelOf(p, content, member)) {
		return Binary{}, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fetched[content] == "" {
		program, err := os.ReadFile(slot)
		copied := filepath.Join(k.Scratch, content.String())
		if err != nil || cas.Sum(program) != content || os.WriteFile(copied, program, 0o755) != nil {
			return Binary{}, false
		}
		if k.fetched == nil {
			k.fetched = map[cas.Digest]string{}
		}
		k.fetched[content] = copied
		_ = os.Chtimes(slot, time.Time{}, time.Now()) // It only orders collection.
	}
	path, err := NameFor(p, k.fetched[content], k.Scratch)
	return Binary{Path: path, Probed: probed, Member: member, Settled: true}, err == nil
}

// NameFor gives a binary the name that `go test` would, in a new folder under scratch.
func NameFor(p *listing.Package, binary, scratch string) (string, error) {
	dir, err := os.MkdirTemp(scratch, "program")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, binaryName(p))
	return path, os.Link(binary, path)
}

// Keep must be called before any test has had the chance to change the binary. One
// with C code is not kept: it also takes in the system's libraries.
func (k *Kept) Keep(p *listing.Package, binary Binary) {
	if binary.Path == "" || !binary.Settled || p.Root.Cgo != nil || os.MkdirAll(k.Dir, 0o700) != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	slot := k.slot(p, binary.Probed)
	first, shared := k.stored[binary.Link]
	if !shared || os.RemoveAll(slot) != nil || os.Link(first.slot, slot) != nil {
		program, err := os.ReadFile(binary.Path)
		if err != nil || shared && cas.Sum(program) != first.content || store.WriteFile(slot, program) != nil {
			return
		}
		if first = (keptFile{slot, cas.Sum(program)}); k.stored == nil {
			k.stored = map[string]keptFile{}
		}
		if binary.Link != "" {
			k.stored[binary.Link] = first
		}
	}
	_ = store.WriteFile(slot+upkeep.LabelSuffix, labelOf(p, first.content, binary.Member)) // Without it the binary is built again.
}
