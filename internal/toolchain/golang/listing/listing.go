package listing

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/matching"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/workspace"
)

// listed is what assay asks `go list` about each package.
type listed struct {
	ImportPath, Name, Dir, ForTest, DefaultGODEBUG string
	Standard, DepOnly                              bool
	Module                                         *listedModule
	Imports                                        []string
	Error                                          *struct{ Pos, Err string }

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles                  []string
	IgnoredGoFiles, IgnoredOtherFiles                             []string
	CFiles, CXXFiles, MFiles, HFiles, FFiles, SFiles              []string
	SwigFiles, SwigCXXFiles, SysoFiles, EmbedFiles                []string
	EmbedPatterns, TestEmbedPatterns, XTestEmbedPatterns          []string
	CgoCFLAGS, CgoCPPFLAGS, CgoCXXFLAGS, CgoLDFLAGS, CgoPkgConfig []string
}

type listedModule struct {
	Path, Version, Dir, GoMod, GoVersion, Sum string
	Replace                                   *listedModule
}

// NoVersion is the version of a module that is a folder of the user's.
const NoVersion = "(devel)"

// info words a module as a binary's build information does.
func (m *listedModule) info() *debug.Module {
	info := &debug.Module{Path: m.Path, Version: cmp.Or(m.Version, NoVersion), Sum: m.Sum}
	if m.Replace != nil {
		info.Sum, info.Replace = "", m.Replace.info()
	}
	return info
}

// origin says how far a package's code is trusted to stay the same.
type origin int

// The origins of code.
const (
	Local     origin = iota // the user's own: read function by function
	Vendored                // outside code, known by its bytes
	versioned               // outside code in the module cache, known by its version
)

// listing is the answer of `go list` for one module, less the standard library.
type listing struct {
	Units []Unit
	Roots []root
	// Names maps each import path to its package's name.
	Names map[string]string
	// Versions names each versioned module, as a path, a space and a version.
	Versions []string
	// Modules holds the module of each unit, by its path.
	Modules map[string]*debug.Module
	Watch   watchList
	// Broken says that some package has an error.
	Broken bool
	// Incomplete is an error that belongs to no package. A wildcard that meets one may miss packages.
	Incomplete string
}

// watchList is what a listing depends on besides the module's own folders.
type watchList struct {
	Files, Folders []string
	// Borders are files that do not exist.
	Borders []string
	// Embeds holds the go:embed patterns of each folder.
	Embeds map[string][]string
}

// Unit is one package as it is compiled for some test binary.
type Unit struct {
	Path, Name, Dir string
	// ForTest is the package whose tests it is compiled for, if any.
	ForTest           string
	Origin            origin
	Module, GoVersion string
	// Version is the place in listing.Versions of a versioned unit's module.
	Version int
	// GoFiles are in the compiler's order.
	GoFiles, OtherFiles, Embeds []string
	// CgoFiles are among the GoFiles.
	CgoFiles, CgoFlags, PkgConfig []string
	Imports                       []int
	// A local unit also has its imports from the standard library, and the files that
	// build constraints leave out.
	Standard, Ignored []string
	// Links and Light are as in source.Package.
	Links cas.Digest
	Light bool
}

// External reports whether it is the package of another's external tests.
func (u *Unit) External() bool { return u.ForTest != "" && u.Path == u.ForTest+"_test" }

// root is a package that can be tested.
type root struct {
	Base int
	// TestFiles lists the internal test files, then the external ones.
	TestFiles []string
	// Linked holds the local and vendored units of its test binary, by import
	// path. Without test files, they are those of the package itself.
	Linked []int
	// Tops are the units that its test binary's main imports, or the package itself
	// without test files. They are what `go test` vets.
	Tops []int
	// Defaults is the default GODEBUG of its test binary, and BaseDefaults that of the command which it is.
	Defaults, BaseDefaults string
	// Versions holds places in listing.Versions.
	Versions []int
	// Exposed lists the local packages that outside code imports.
	Exposed []string
	// Start covers the set of all linked packages and the default GODEBUG.
	Start cas.Digest
	// Effects, Turns and Sure are as in source.Binary. Traits are those that the standard library gives it.
	Effects cas.Digest
	Turns   []turn
	Sure    bool
	Traits  source.Traits
	// Spawns says that some linked package outside the standard library imports os/exec.
	Spawns bool
	// HashesItself says that it links protobuf's detrand, which reads the binary once
	// as it starts, for a seed.
	HashesItself bool
	// Cgo holds the units with C code, of any origin.
	Cgo    []int
	Errors []event.Diagnostic
	// Excluded says that build constraints leave it no file.
	Excluded bool
}

func (m *Module) list(ctx context.Context, patterns []string) (listing, error) {
	var fields []string
	for field := range reflect.TypeFor[listed]().Fields() {
		fields = append(fields, field.Name)
	}
	args := slices.Concat([]string{"list", "-e", "-deps", "-test", "-json=" + strings.Join(fields, ",")}, m.Options.ListArgs, patterns)
	cmd := m.Env.Command(ctx, args...)
	// The go command's index of folders trusts sizes and modification times.
	cmd.Env = append(cmd.Env, "GODEBUG="+os.Getenv("GODEBUG")+",goindex=0")
	out, problems, err := gocmd.Capture(cmd)
	if err != nil {
		return listing{}, m.Toolchain.Failure(ctx, m.Env.Dir, problems, err)
	}
	r := listReader{toolchain: m.Toolchain, env: m.Env, byID: map[string]*entry{}}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		e := &entry{unit: -1}
		if err := decoder.Decode(&e.listed); err != nil {
			return listing{}, event.Errorf(event.ToolchainBroken, "cannot read the answer of `go list`: %v", err)
		}
		e.path, _, _ = strings.Cut(e.ImportPath, " [")
		if e.Dir == "" && !e.DepOnly && e.Error != nil {
			if e.Dir = matching.FolderOfRefused(m.Env.Dir, e.ImportPath); e.Dir == "" {
				r.Incomplete = e.Error.Err
			}
		}
		r.entries, r.byID[e.ImportPath] = append(r.entries, e), e
	}
	return r.read(), nil
}

// entry is a listed package with its place in the graph of imports.
type entry struct {
	listed
	path string
	// symbol names its start-up for the linker.
	symbol string
	unit   int
	// reach is the set of entries that it links, itself among them.
	reach *big.Int
	index int
}

type listReader struct {
	toolchain *gocmd.Toolchain
	env       *gocmd.Environment
	entries   []*entry
	byID      map[string]*entry
	listing
}

func (r *listReader) read() listing {
	slices.SortStableFunc(r.entries, func(a, b *entry) int { return strings.Compare(a.path, b.path) })
	r.Watch.Files = r.env.SiblingModules()
	r.Names, r.Watch.Embeds, r.Modules = map[string]string{}, map[string][]string{}, map[string]*debug.Module{}
	for i, e := range r.entries {
		e.index, e.symbol, r.Broken = i, SymbolPrefix(e.path)+"..inittask", r.Broken || e.Error != nil
		if r.isTestMain(e) {
			continue
		}
		if r.Names[e.path] = e.Name; !e.Standard && e.Dir != "" {
			e.unit, r.Units = len(r.Units), append(r.Units, r.newUnit(e))
		}
	}
	for _, e := range r.entries {
		if e.unit >= 0 {
			r.link(e)
		}
	}
	for _, e := range r.entries {
		if !e.DepOnly && e.ForTest == "" && e.unit >= 0 {
			r.Roots = append(r.Roots, r.newRoot(e))
		}
	}
	for _, list := range []*[]string{&r.Watch.Files, &r.Watch.Folders, &r.Watch.Borders} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return r.listing
}

// isTestMain reports whether the go command generated the package.
func (r *listReader) isTestMain(e *entry) bool {
	base := r.byID[strings.TrimSuffix(e.ImportPath, ".test")]
	return base != nil && base != e && base.Dir == e.Dir
}

func (r *listReader) newUnit(e *entry) Unit {
	u := Unit{Path: e.path, Name: e.Name, Dir: e.Dir, ForTest: e.ForTest, GoFiles: slices.Concat(e.GoFiles, e.CgoFiles), CgoFiles: e.CgoFiles}
	m := e.Module
	if m == nil {
		m = &listedModule{}
	}
	u.CgoFlags, u.PkgConfig = slices.Concat(e.CgoCFLAGS, e.CgoCPPFLAGS, e.CgoCXXFLAGS, e.CgoLDFLAGS), e.CgoPkgConfig
	u.Module, u.GoVersion, r.Modules[m.Path] = m.Path, m.GoVersion, m.info()
	switch {
	case m.Version != "" && workspace.Within(r.env.Settings["GOMODCACHE"], e.Dir) && (m.Replace == nil || m.Replace.Version != ""):
		version := m.Path + " " + m.Version + m.Sum
		if m.Replace != nil {
			version += m.Replace.Path + m.Replace.Version + m.Replace.Sum
		}
		if u.Version = slices.Index(r.Versions, version); u.Version < 0 {
			u.Version, r.Versions = len(r.Versions), append(r.Versions, version)
		}
		u.Origin = versioned
		return u
	case m.Dir == "" && strings.Contains(e.Dir, "/vendor/"):
		u.Origin = Vendored
	case m.Dir != "":
		r.Watch.Files = append(r.Watch.Files, m.GoMod, filepath.Join(m.Dir, "go.sum"))
		// A new go.mod on the way takes the package out of its module. In the module
		// that is listed, the walk sees that.
		for dir := e.Dir; m.Dir != r.env.Dir && dir != m.Dir && workspace.Within(m.Dir, dir); dir = filepath.Dir(dir) {
			r.Watch.Borders = append(r.Watch.Borders, filepath.Join(dir, "go.mod"))
		}
	}
	u.OtherFiles = slices.Concat(e.CFiles, e.CXXFiles, e.MFiles, e.HFiles, e.FFiles, e.SFiles, e.SwigFiles, e.SwigCXXFiles, e.SysoFiles)
	u.Embeds, u.Ignored = e.EmbedFiles, slices.Concat(e.IgnoredGoFiles, e.IgnoredOtherFiles)
	r.Watch.Folders = append(r.Watch.Folders, e.Dir)
	if patterns := slices.Concat(e.EmbedPatterns, e.TestEmbedPatterns, e.XTestEmbedPatterns); len(patterns) > 0 {
		patterns = append(patterns, r.Watch.Embeds[e.Dir]...)
		slices.Sort(patterns)
		r.Watch.Embeds[e.Dir] = slices.Compact(patterns)
	}
	return u
}

func (r *listReader) reach(e *entry) *big.Int {
	if e.reach == nil {
		e.reach = new(big.Int).SetBit(new(big.Int), e.index, 1) // Set first, so that a cycle ends.
		for _, id := range e.Imports {
			if imported := r.byID[id]; imported != nil {
				e.reach.Or(e.reach, r.reach(imported))
			}
		}
	}
	return e.reach
}

// linked returns an entry and all that it imports, sorted by import path.
func (r *listReader) linked(e *entry) (linked []*entry, paths []string) {
	reach := r.reach(e)
	for i := range reach.BitLen() {
		if reach.Bit(i) == 1 {
			linked, paths = append(linked, r.entries[i]), append(paths, r.entries[i].path)
		}
	}
	return linked, paths
}

// imports returns what an entry imports, each once: units, and paths of the standard library.
func (r *listReader) imports(e *entry) (units []int, standard []string) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(e.Imports))) {
		if imported := r.byID[id]; imported != nil && imported.unit >= 0 {
			units = append(units, imported.unit)
		} else if imported != nil {
			standard = append(standard, id)
		}
	}
	return units, standard
}

func (r *listReader) link(e *entry) {
	u := &r.Units[e.unit]
	var standard []string
	if u.Imports, standard = r.imports(e); u.Origin == Local {
		u.Standard = standard
		_, paths := r.linked(e)
		u.Links, u.Light = cas.Join(append(paths, r.toolchain.Name(u.Dir))...), !slices.Contains(paths, "runtime")
	}
}

func (r *listReader) newRoot(base *entry) root {
	n := root{Base: base.unit, TestFiles: slices.Concat(base.TestGoFiles, base.XTestGoFiles)}
	n.Excluded = base.Error != nil && strings.HasPrefix(base.Error.Err, "build constraints exclude all Go files in "+base.Dir)
	top := base
	n.Tops = []int{base.unit}
	if main := r.byID[base.ImportPath+".test"]; main != nil && r.isTestMain(main) {
		top = main
		n.Tops, _ = r.imports(main)
	}
	n.Defaults, n.BaseDefaults = top.DefaultGODEBUG, base.DefaultGODEBUG
	linked, paths := r.linked(top)
	settings := []string{top.DefaultGODEBUG}
	for _, e := range linked {
		// A binary can read the versions that stand for folders in its own build information.
		if m := e.Module; m != nil && m.Replace != nil && m.Replace.Version == "" && !slices.Contains(settings, m.Version+" "+m.Replace.Path) {
			settings = append(settings, m.Version+" "+m.Replace.Path)
		}
		n.Traits |= source.StandardTraits(e.path)
	}
	// The external tests answer for their own start-up.
	n.Start = cas.Join(append(slices.DeleteFunc(paths, func(path string) bool { return path == base.path+"_test" }), settings...)...)
	r.noteTurns(&n, linked, settings)
	versions, exposed := map[int]bool{}, map[string]bool{}
	for _, e := range append(linked, base) {
		if e.Error != nil {
			n.Errors = append(n.Errors, r.toolchain.ListError(r.env.Dir, e.path, e.Error.Pos, e.Error.Err))
		}
	}
	for _, e := range linked {
		if e.unit < 0 {
			continue
		}
		u := &r.Units[e.unit]
		n.Spawns = n.Spawns || slices.Contains(e.Imports, "os/exec")
		n.HashesItself = n.HashesItself || u.Origin != Local && u.Path == "google.golang.org/protobuf/internal/detrand"
		if len(u.CgoFiles) > 0 {
			n.Cgo = append(n.Cgo, e.unit)
		}
		if u.Origin == versioned {
			versions[u.Version] = true
		} else {
			n.Linked = append(n.Linked, e.unit)
		}
		for _, i := range u.Imports {
			if u.Origin != Local && r.Units[i].Origin == Local {
				exposed[r.Units[i].Path] = true
			}
		}
	}
	n.Versions, n.Exposed = slices.Sorted(maps.Keys(versions)), slices.Sorted(maps.Keys(exposed))
	return n
}

// ID is the name that `go list` gives it.
func (u *Unit) ID() string {
	if u.ForTest == "" {
		return u.Path
	}
	return u.Path + " [" + u.ForTest + ".test]"
}
