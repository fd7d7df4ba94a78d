package building

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/upkeep"
)

// Kept holds the last test binary of each package, so that a rerun for a
// changed file, or of a failure, links nothing. Beside each lies a label: the
// digests of its source and of its own bytes.
type Kept struct{ Dir string }

// slot depends on the package's folder, which the binary embeds.
func (k Kept) slot(p *listing.Package, probed bool) string {
	parts := []string{p.Dir, strconv.FormatBool(probed)}
	for _, input := range p.Inputs() {
		parts = append(parts, input.Name, string(input.Digest[:]))
	}
	return filepath.Join(k.Dir, cas.Join(parts...).String())
}

func label(p *listing.Package, program []byte) []byte {
	source, content := p.Snapshot(), cas.Sum(program)
	return append(source[:], content[:]...)
}

// Fetch copies a package's kept binary into a new folder under scratch.
func (k Kept) Fetch(p *listing.Package, probed bool, scratch string) (Binary, bool) {
	slot, source := k.slot(p, probed), p.Snapshot()
	kept, err := os.ReadFile(slot + upkeep.LabelSuffix)
	if err != nil || !bytes.HasPrefix(kept, source[:]) {
		return Binary{}, false
	}
	program, err := os.ReadFile(slot)
	if err != nil || !bytes.Equal(kept, label(p, program)) {
		return Binary{}, false
	}
	dir, err := os.MkdirTemp(scratch, "kept")
	binary := Binary{Path: filepath.Join(dir, binaryName(p)), Probed: probed, Settled: true}
	_ = os.Chtimes(slot, time.Time{}, time.Now()) // It only orders collection.
	return binary, err == nil && os.WriteFile(binary.Path, program, 0o755) == nil
}

// Keep must be called before any test has had the chance to change the binary. One
// with C code is not kept: it also takes in the system's libraries.
func (k Kept) Keep(p *listing.Package, binary Binary) {
	if binary.Path == "" || !binary.Settled || p.Root.Cgo != nil {
		return
	}
	program, err := os.ReadFile(binary.Path)
	if slot := k.slot(p, binary.Probed); err == nil && os.MkdirAll(k.Dir, 0o700) == nil && store.WriteFile(slot, program) == nil {
		_ = store.WriteFile(slot+upkeep.LabelSuffix, label(p, program)) // Without it the binary is built again.
	}
}
