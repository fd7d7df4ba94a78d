package building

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
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// exports is the compiler's account of some packages' declarations. While only
// function bodies change it stays true, and lets an edited package be
// type-checked in this process, long before the go command would answer.
type exports struct {
	// config covers the module's settings and its outside code.
	config cas.Digest
	// files holds each package's export data, by the id that `go list` gives it.
	files map[string]string
	// declarations and contents hold the digests of each local or vendored unit's
	// declarations and files.
	declarations, contents map[string]cas.Digest

	mu sync.Mutex
	// importers holds one for each test binary's variants, and one under "" for none.
	importers map[string]types.Importer
	// good holds each unit's last content that passed.
	good map[string]cas.Digest
}

func exportsConfig(m *listing.Module) cas.Digest {
	return cas.Join(append([]string{string(m.Config[:]), string(m.Env.Key[:])}, m.Options.BuildArgs...)...)
}

// TypeChecker holds the exports of each module. The zero TypeChecker is ready.
type TypeChecker struct{ byModule sync.Map }

// current returns the module's exports if they hold for all that p links.
func (c *TypeChecker) current(p *listing.Package) *exports {
	m := p.Module
	known, ok := c.byModule.Load(m.Env.Dir)
	if !ok || known.(*exports).config != exportsConfig(m) {
		return nil
	}
	e := known.(*exports)
	m.ParseAll(p.Root.Linked)
	for _, i := range p.Root.Linked {
		id := m.Listing.Units[i].ID()
		if e.contents[id] != m.Contents[i]().Digest && (e.declarations[id] != m.Declarations(i) || e.declarations[id] == cas.Digest{}) {
			return nil
		}
	}
	return e
}

// TypeChecks reports whether the package is surely free of type errors. It can
// tell only if Warm has seen it with the same declarations.
func (c *TypeChecker) TypeChecks(p *listing.Package) bool {
	e := c.current(p)
	return e != nil && !slices.ContainsFunc(p.Root.Linked, func(i int) bool { return !e.check(p.Module, i) })
}

func (e *exports) check(m *listing.Module, i int) bool {
	u, digest := &m.Listing.Units[i], m.Contents[i]().Digest
	e.mu.Lock()
	defer e.mu.Unlock()
	if digest == e.contents[u.ID()] || digest == e.good[u.ID()] {
		return true
	}
	files, err := m.Files(i)
	if err != nil || len(u.CgoFiles)+len(u.OtherFiles) > 0 {
		return false
	}
	fset, trees := token.NewFileSet(), make([]*ast.File, len(files))
	failures := make([]error, len(files))
	var parsing sync.WaitGroup
	for j := range files {
		parsing.Go(func() {
			trees[j], failures[j] = parser.ParseFile(fset, filepath.Join(u.Dir, u.GoFiles[j]), files[j].Src, parser.SkipObjectResolution)
		})
	}
	parsing.Wait()
	if errors.Join(failures...) != nil {
		return false // The summary's reader accepts newer syntax.
	}
	config := types.Config{Importer: e.importer(u), Sizes: types.SizesFor("gc", m.Env.Settings["GOARCH"])}
	if u.GoVersion != "" {
		config.GoVersion = "go" + u.GoVersion
	}
	if _, err := config.Check(u.Path, fset, trees, nil); err != nil {
		return false
	}
	e.good[u.ID()] = digest
	return true
}

// importer finds packages as a unit's compiler did. A package under test imports
// none that were compiled again for its tests.
func (e *exports) importer(u *listing.Unit) types.Importer {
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

// Warm takes in packages that are known to be sound, so that TypeChecks can answer
// after later edits. compile gives the export data of all that a module's packages link,
// by the ids of `go list`. If that gives none, or the toolchain is newer than the one
// that built this program, TypeChecks just cannot tell.
func (c *TypeChecker) Warm(packages []*listing.Package, compile func([]*listing.Package) map[string]string) {
	for _, batch := range batches(packages, true, func(p *listing.Package) string { return p.Path }) {
		m := batch[0].Module
		m.World()
		if m.Env.Release().TypeChecksHere() && slices.ContainsFunc(batch, func(p *listing.Package) bool { return c.current(p) == nil }) {
			if files := compile(batch); files != nil {
				c.byModule.Store(m.Env.Dir, newExports(m, batch, files))
			}
		}
	}
}

// Exports compiles one of Warm's batches through the go command.
func (b Builder) Exports(ctx context.Context, batch []*listing.Package) map[string]string {
	m := batch[0].Module
	dir, flags, err := b.prepare(batch, batch[0].CanProbe())
	if err != nil {
		return nil
	}
	start := b.settle(batch)
	args := append([]string{"list", "-export", "-deps", "-test", "-f", "{{.ImportPath}}\t{{.Export}}"}, flags...)
	out, _, err := b.run(ctx, m, dir, args, batch)
	if settled := m.Verifier(start); err != nil || slices.ContainsFunc(batch, func(p *listing.Package) bool { return !settled(p) }) {
		return nil
	}
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		id, file, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		files[id] = file
	}
	return files
}

func newExports(m *listing.Module, batch []*listing.Package, files map[string]string) *exports {
	e := &exports{
		config: exportsConfig(m), files: files, declarations: map[string]cas.Digest{}, contents: map[string]cas.Digest{},
		importers: map[string]types.Importer{}, good: map[string]cas.Digest{},
	}
	for _, p := range batch {
		for _, i := range p.Root.Linked {
			if id := m.Listing.Units[i].ID(); e.contents[id] == (cas.Digest{}) {
				e.declarations[id], e.contents[id] = m.Declarations(i), m.Contents[i]().Digest
			}
		}
	}
	return e
}
