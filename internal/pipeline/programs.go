package pipeline

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

// programs keeps the last test binary of each package, so that a rerun for a
// changed file, or of a failure, links nothing. Beside each lies a label: the
// digests of its source and of its own bytes.
type programs struct{ dir string }

const labelSuffix = ".label"

func (s *Session) programs() programs { return programs{filepath.Join(s.store.Dir(), "programs")} }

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
	kept, err := os.ReadFile(slot + labelSuffix)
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
		_ = store.WriteFile(slot+labelSuffix, label(g, program)) // Without it the binary is built again.
	}
}

// isHex reports whether a name is so many digits of a digest.
func isHex(name string, digits int) bool {
	return len(name) == digits && strings.Trim(name, "0123456789abcdef") == ""
}

// list returns the kept binaries, most recently used first. It leaves out
// whatever keep cannot have written.
func (p programs) list() []fs.FileInfo {
	entries, _ := os.ReadDir(p.dir) // There is none before the first build.
	var infos []fs.FileInfo
	for _, entry := range entries {
		ours := isHex(entry.Name(), 2*len(cas.Digest{})) || strings.HasPrefix(entry.Name(), store.PartialPrefix)
		if info, err := entry.Info(); err == nil && ours && info.Mode().IsRegular() {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return infos
}

// trim removes the least recently used binaries beyond a size.
func (p programs) trim(limit int64) error {
	var failures []error
	for _, info := range p.list() {
		if limit -= info.Size(); limit < 0 {
			path := filepath.Join(p.dir, info.Name())
			failures = append(failures, os.RemoveAll(path+labelSuffix), os.RemoveAll(path))
		}
	}
	return errors.Join(failures...)
}
