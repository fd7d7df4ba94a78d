package pipeline

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/internal/upkeep"
)

// programs keeps the last test binary of each package, so that a rerun for a
// changed file, or of a failure, links nothing. Beside each lies a label: the
// digests of its source and of its own bytes.
type programs struct{ dir string }

func (s *Session) programs() programs {
	return programs{filepath.Join(s.store.Dir(), upkeep.ProgramsFolder)}
}

// slot depends on the package's folder, which the binary embeds.
func (p programs) slot(g *golang.Package, probed bool) string {
	parts := []string{g.Dir, strconv.FormatBool(probed)}
	for _, input := range g.Inputs() {
		parts = append(parts, input.Name, string(input.Digest[:]))
	}
	return filepath.Join(p.dir, cas.Join(parts...).String())
}

func label(g *golang.Package, program []byte) []byte {
	source, content := g.Snapshot(), cas.Sum(program)
	return append(source[:], content[:]...)
}

// fetch copies a package's kept binary into a new folder under scratch.
func (p programs) fetch(g *golang.Package, probed bool, scratch string) (golang.Binary, bool) {
	slot, source := p.slot(g, probed), g.Snapshot()
	kept, err := os.ReadFile(slot + upkeep.LabelSuffix)
	if err != nil || !bytes.HasPrefix(kept, source[:]) {
		return golang.Binary{}, false
	}
	program, err := os.ReadFile(slot)
	if err != nil || !bytes.Equal(kept, label(g, program)) {
		return golang.Binary{}, false
	}
	dir, err := os.MkdirTemp(scratch, "kept")
	binary := golang.Binary{Path: filepath.Join(dir, g.BinaryName()), Probed: probed, Settled: true}
	_ = os.Chtimes(slot, time.Time{}, time.Now()) // It only orders collection.
	return binary, err == nil && os.WriteFile(binary.Path, program, 0o755) == nil
}

// keep must be called before any test has had the chance to change the binary.
func (p programs) keep(g *golang.Package, binary golang.Binary) {
	if binary.Path == "" || !binary.Settled || !g.SelfContained() {
		return
	}
	program, err := os.ReadFile(binary.Path)
	if slot := p.slot(g, binary.Probed); err == nil && os.MkdirAll(p.dir, 0o700) == nil && store.WriteFile(slot, program) == nil {
		_ = store.WriteFile(slot+upkeep.LabelSuffix, label(g, program)) // Without it the binary is built again.
	}
}
