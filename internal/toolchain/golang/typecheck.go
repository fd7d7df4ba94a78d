package golang

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
)

// exports is the compiler's account of some packages' declarations. While only
// function bodies change it stays true, and lets an edited package be
// type-checked in this process, long before the go command would answer.
type exports struct {
	// config covers the module's settings and its outside code.
	config cas.Digest
	// files holds each package's export data, by the id that `go list` gives it.
	files map[string]string
	// faces and contents hold the digests of each local or vendored unit's
	// declarations and files.
	faces, contents map[string]cas.Digest

	mu sync.Mutex
	// importers holds one for each test binary's variants, and one under "" for none.
	importers map[string]types.Importer
	// good holds each unit's last content that passed.
	good map[string]cas.Digest
}

func (u *unit) id() string {
	if u.ForTest == "" {
		return u.Path
	}
	return u.Path + " [" + u.ForTest + ".test]"
}

// face covers what other packages can see of a unit.
func (m *goModule) face(i int) cas.Digest {
	u := &m.listing.Units[i]
	if u.Origin != local {
		return m.contents[i]().digest
	}
	files, err := m.files(i)
	if err != nil {
		return cas.Digest{}
	}
	parts := slices.Clone(u.GoFiles)
	for _, file := range files {
		parts = append(parts, string(file.Face[:]))
	}
	return cas.Join(parts...)
}

func (m *goModule) exportsConfig() cas.Digest {
	return cas.Join(append([]string{string(m.config[:]), string(m.env.Key[:])}, m.options.buildArgs...)...)
}

// current returns the module's exports if they hold for all that p links.
func (m *goModule) current(p *Package) *exports {
	known, ok := m.toolchain.exports.Load(m.env.dir)
	if !ok || known.(*exports).config != m.exportsConfig() {
		return nil
	}
	e := known.(*exports)
	m.parseAll(p.root.Linked)
	for _, i := range p.root.Linked {
		id := m.listing.Units[i].id()
		if e.contents[id] != m.contents[i]().digest && (e.faces[id] != m.face(i) || e.faces[id] == cas.Digest{}) {
			return nil
		}
	}
	return e
}

// TypeChecks reports whether the package is surely free of type errors. It can
// tell only if Warm has seen it with the same declarations.
func (p *Package) TypeChecks() bool {
	m := p.module
	e := m.current(p)
	return e != nil && !slices.ContainsFunc(p.root.Linked, func(i int) bool { return !e.check(m, i) })
}

func (e *exports) check(m *goModule, i int) bool {
	u, digest := &m.listing.Units[i], m.contents[i]().digest
	e.mu.Lock()
	defer e.mu.Unlock()
	if digest == e.contents[u.id()] || digest == e.good[u.id()] {
		return true
	}
	files, err := m.files(i)
	if err != nil || len(u.CgoFiles)+len(u.OtherFiles) > 0 {
		return false
	}
	fset, trees := token.NewFileSet(), make([]*ast.File, len(files))
	indexes := make([]int, len(files))
	for j := range indexes {
		indexes[j] = j
	}
	failures := make([]error, len(files))
	inParallel(indexes, func(j int) {
		trees[j], failures[j] = parser.ParseFile(fset, filepath.Join(u.Dir, u.GoFiles[j]), files[j].Src, parser.SkipObjectResolution)
	})
	if errors.Join(failures...) != nil {
		return false // The summary's reader accepts newer syntax.
	}
	config := types.Config{Importer: e.importer(u), Sizes: types.SizesFor("gc", m.env.Settings["GOARCH"])}
	if u.GoVersion != "" {
		config.GoVersion = "go" + u.GoVersion
	}
	if _, err := config.Check(u.Path, fset, trees, nil); err != nil {
		return false
	}
	e.good[u.id()] = digest
	return true
}

// importer finds packages as a unit's compiler did. A package under test imports
// none that were compiled again for its tests.
func (e *exports) importer(u *unit) types.Importer {
	variant := u.ForTest
	if variant == u.Path {
		variant = ""
	}
	if e.importers[variant] == nil {
		e.importers[variant] = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
			for _, id := range []string{path + " [" + variant + ".test]", path} {
				if file := e.files[id]; file != "" {
					return os.Open(file)
				}
			}
			return nil, fmt.Errorf("no export data for %s", path)
		})
	}
	return e.importers[variant]
}

// Warm compiles packages that are known to be sound, so that TypeChecks can
// answer after later edits. If it fails, or the toolchain is newer than the one
// that built this program, TypeChecks just cannot tell.
func (b Builder) Warm(ctx context.Context, packages []*Package, probed bool) {
	for _, batch := range batches(packages, probed, func(p *Package) string { return p.Path }) {
		m := batch[0].module
		m.world()
		if !m.env.release().typeChecksHere() || !slices.ContainsFunc(batch, func(p *Package) bool { return m.current(p) == nil }) {
			continue
		}
		dir, flags, err := b.prepare(batch, probed && batch[0].CanProbe())
		if err != nil {
			continue
		}
		start := b.settle(batch)
		args := append([]string{"list", "-export", "-deps", "-test", "-f", "{{.ImportPath}}\t{{.Export}}"}, flags...)
		out, _, err := capture(b.command(ctx, m, dir, args, batch))
		if settled := m.verifier(start); err == nil && !slices.ContainsFunc(batch, func(p *Package) bool { return !settled(p) }) {
			m.toolchain.exports.Store(m.env.dir, m.newExports(batch, string(out)))
		}
	}
}

func (m *goModule) newExports(batch []*Package, list string) *exports {
	e := &exports{
		config: m.exportsConfig(), files: map[string]string{}, faces: map[string]cas.Digest{}, contents: map[string]cas.Digest{},
		importers: map[string]types.Importer{}, good: map[string]cas.Digest{},
	}
	for line := range strings.Lines(list) {
		id, file, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		e.files[id] = file
	}
	for _, p := range batch {
		for _, i := range p.root.Linked {
			if id := m.listing.Units[i].id(); e.contents[id] == (cas.Digest{}) {
				e.faces[id], e.contents[id] = m.face(i), m.contents[i]().digest
			}
		}
	}
	return e
}
