package source

import (
	"crypto/rand"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/toolchain/golang/methods"
)

// Package is one package of the user's own code, as it is compiled: with its
// internal test files, if it is the one under test. Its fields must not change
// once a Program holds it. Programs may share it.
type Package struct {
	Path, Name string
	// Folder is its place from the workspace's root.
	Folder string
	// GoVersion is the version of the language that its module asks for.
	GoVersion string
	// Links covers its folder and the import paths of all that it imports, directly
	// or not. Those settle its turn at start-up, unless it is Light.
	Links cas.Digest
	// Light says that none of those is the runtime. The linker then gives it a
	// turn only if the compiler leaves it something to do at run time.
	Light bool
	// Bytes covers every file that goes into it, by name and content.
	Bytes cas.Digest
	// Embeds holds the embedded files, by their path from its folder.
	Embeds map[string]cas.Digest
	// Foreign says that it has code in another language. Reaches lists the
	// packages whose symbols that code names.
	Foreign bool
	Reaches []string
	// External says that it is the package of external tests.
	External bool
	// Unprobed says that no probe will say which of its functions ran.
	Unprobed bool
	// Read returns its Go files in the compiler's order.
	Read func() ([]*File, error)
	// World describes the packages around it.
	World *World

	once  sync.Once
	scope *scope
	nodes sync.Map // node name to graph.Node
}

// World is what the packages of one listing know of each other.
type World struct {
	// Names maps each import path to its package's name.
	Names map[string]string
	// Local holds the import paths that are read node by node.
	Local map[string]bool
	// Traits holds those of the other packages, the standard library aside.
	Traits map[string]Traits
	// Requires holds, for each method of an interface in those, the packages that declare one.
	Requires map[string][]string
}

func (w *World) isStandard(importPath string) bool {
	_, outside := w.Traits[importPath]
	return importPath != "" && importPath != "C" && !outside && !w.Local[importPath]
}

// unreadable is the digest of a node whose source cannot be read as planned.
// No trace holds it.
var unreadable = cas.Join(rand.Text())

// scope indexes a package's declarations.
type scope struct {
	pkg     *Package
	err     error
	files   []*File
	imports map[*File]fileImports
	decls   map[string]*decl
	// funcs is keyed by Func.key. Only init and _ have several.
	funcs map[string][]*Func
	// methods is keyed by receiver type, through aliases. byName is keyed by
	// method name.
	methods, byName map[string][]*Func
	variables       []*decl
	startUp         func() startUp
	acts            func() bool
}

type fileImports struct {
	byName map[string]string
	dots   []string
}

func resolveImports(f *File, names map[string]string) fileImports {
	imports := fileImports{byName: map[string]string{}}
	for _, spec := range f.imports {
		switch spec.name {
		case ".":
			imports.dots = append(imports.dots, spec.path)
		case "":
			imports.byName[names[spec.path]] = spec.path
		default:
			imports.byName[spec.name] = spec.path
		}
	}
	slices.Sort(imports.dots)
	return imports
}

func (p *Package) load() *scope {
	p.once.Do(func() {
		s := &scope{
			pkg: p, imports: map[*File]fileImports{}, decls: map[string]*decl{},
			funcs: map[string][]*Func{}, methods: map[string][]*Func{}, byName: map[string][]*Func{},
		}
		p.scope, s.startUp, s.acts = s, sync.OnceValue(s.orderStartUp), sync.OnceValue(s.readActs)
		if s.files, s.err = p.Read(); s.err != nil {
			return
		}
		for _, file := range s.files {
			s.imports[file] = resolveImports(file, p.World.Names)
			for _, d := range file.decls {
				if d.name != "_" {
					s.decls[d.name] = d
				}
				if d.kind == token.VAR {
					s.variables = append(s.variables, d)
				}
			}
			for _, fn := range file.Funcs {
				s.funcs[fn.key()] = append(s.funcs[fn.key()], fn)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(s.funcs)) {
			if fn := s.funcs[key][0]; fn.receiver != "" {
				owner := s.unalias(fn.receiver)
				s.methods[owner], s.byName[fn.name] = append(s.methods[owner], fn), append(s.byName[fn.name], fn)
			}
		}
	})
	return p.scope
}

func (s *scope) unalias(name string) string {
	for range len(s.decls) { // bounds a cycle, which the compiler will reject
		d := s.decls[name]
		if d == nil || d.aliasOf == "" {
			break
		}
		name = d.aliasOf
	}
	return name
}

func (s *scope) declares(name string) bool {
	return name != "_" && name != "init" && (s.decls[name] != nil || s.funcs[name] != nil)
}

// node gathers one node's digest and edges.
type node struct {
	scope *scope
	parts []string
	uses  []string
}

func (n *node) use(kind kind, name string) { n.uses = append(n.uses, kind.of(n.scope.pkg.Path, name)) }

func (n *node) done() graph.Node { return graph.Node{Digest: cas.Join(n.parts...), Uses: n.uses} }

// add takes in a piece of source, with all that gives its tokens their meaning.
func (n *node) add(p *part) {
	s, world := n.scope, n.scope.pkg.World
	imports := s.imports[p.file]
	n.parts = append(n.parts, string(p.tokens[:]), s.pkg.GoVersion, p.file.goVersion, strings.Join(imports.dots, " "))
	traits := p.ownTraits() | p.inliningTraits()
	imported := func(importPath, name string) {
		if world.Local[importPath] {
			n.uses = append(n.uses, declKind.of(importPath, name))
		} else {
			traits |= traitsOf(importPath, name, world.Traits)
		}
	}
	for _, name := range p.names {
		switch {
		// Of the names that the package lacks, a new declaration can capture only
		// the predeclared ones: the rest are locals, fields or would clash.
		case s.declares(name), types.Universe.Lookup(name) != nil:
			n.use(declKind, name)
		case token.IsExported(name):
			for _, dot := range imports.dots {
				imported(dot, name)
			}
		}
	}
	for _, q := range p.qualified {
		qualifier, name, _ := strings.Cut(q, ".")
		importPath := imports.byName[qualifier]
		if importPath != "" {
			n.parts = append(n.parts, q, importPath)
			if importPath != "log" || !has(p.tame, q) {
				imported(importPath, name)
			}
		}
	}
	for _, name := range p.selectors {
		if !token.IsExported(name) {
			n.use(methodKind, name)
		} else if !methods.IsStandard(name) {
			n.uses = append(n.uses, spelledKind.of("", name))
		}
	}
	for _, word := range p.words {
		n.uses = append(n.uses, wordKind.of("", word))
	}
	n.note(traits)
}

// note adds traits that the node's parts settle.
func (n *node) note(traits Traits) {
	if traits != 0 {
		n.uses = append(n.uses, traitKind.of("", strconv.Itoa(int(traits))))
	}
}

// node resolves a name that belongs to this package.
func (p *Package) node(kind kind, name string) graph.Node {
	switch kind {
	case bytesKind:
		return graph.Node{Digest: p.Bytes}
	case embedKind:
		return graph.Node{Digest: p.Embeds[name]}
	}
	key := kind.of("", name)
	if known, ok := p.nodes.Load(key); ok {
		return known.(graph.Node)
	}
	s := p.load()
	if IsSyntaxError(s.err) {
		// The compiler may know syntax that Parse does not. Such code can do anything.
		n := &node{parts: []string{string(p.Bytes[:])}}
		n.note(SeesTimes | SeesPath | SeesSource | CallsKernel | OpensFiles)
		return n.done()
	} else if s.err != nil {
		return graph.Node{Digest: unreadable}
	}
	n := &node{scope: s}
	switch kind {
	case bodyKind:
		for _, fn := range s.funcs[name] {
			n.add(&fn.whole)
			n.addTypeNumbers(fn)
		}
	case declKind:
		n.declaration(name)
	case methodKind:
		n.methodsNamed(name)
	case linesKind:
		n.lines(name)
	case startKind:
		n.start()
	case wholeKind:
		n.whole()
	}
	var result graph.Node
	if len(n.parts) > 0 {
		result = n.done()
	}
	p.nodes.Store(key, result)
	return result
}

// addTypeNumbers covers the numbers that a function's own types bear in the
// names of generic types, if it can print those. They count on across the package.
func (n *node) addTypeNumbers(fn *Func) {
	if fn.whole.localTypes == 0 || !fn.whole.namesTypes && !has(fn.whole.names, "reflect") {
		return
	}
	before := 0
	for _, file := range n.scope.files {
		for _, other := range file.Funcs {
			if other == fn {
				n.parts = append(n.parts, strconv.Itoa(before))
				return
			}
			before += other.whole.localTypes
		}
	}
}

// declaration covers what a mention of a package-level name can reveal without
// entering a function.
func (n *node) declaration(name string) {
	s := n.scope
	if !s.declares(name) {
		return
	}
	for _, fn := range s.funcs[name] {
		n.add(&fn.outwards)
	}
	d := s.decls[name]
	if d == nil {
		return
	}
	n.parts = append(n.parts, d.kind.String())
	n.add(&d.part)
	if d.kind == token.TYPE {
		n.use(methodSetKind, name)
	}
	if d.value != nil && s.readsStandard(d) {
		n.parts = append(n.parts, "reads")
		n.use(turnKind, "")
	}
	if d.value != nil {
		// Start-up code can read a variable through an interface before its turn.
		n.parts = append(n.parts, strconv.Itoa(s.startUp().turns[d]))
	}
	if d.embeds != nil {
		for _, file := range slices.Sorted(maps.Keys(s.pkg.Embeds)) {
			if slices.ContainsFunc(d.embeds, func(pattern string) bool { return MayEmbed(pattern, file) }) {
				n.parts = append(n.parts, file)
				n.use(embedKind, file)
			}
		}
	}
}

func (n *node) addMethod(method *Func) {
	n.add(&method.outwards)
	if n.scope.unalias(method.receiver) != method.receiver {
		n.use(declKind, method.receiver)
	}
}

// methodsNamed covers the package's methods of one name. Reflection does not list
// the unexported ones, so they matter only to code that spells the name.
func (n *node) methodsNamed(name string) {
	for _, method := range n.scope.byName[name] {
		n.addMethod(method)
	}
}

// MayEmbed reports whether a go:embed pattern can take in a file.
func MayEmbed(pattern, file string) bool {
	if strings.ContainsAny(pattern, "\"`") {
		return true
	}
	for ; file != "."; file = path.Dir(file) {
		if ok, _ := path.Match(strings.TrimPrefix(pattern, "all:"), file); ok {
			return true
		}
	}
	return false
}

// literalsOf, before a variable's name, narrows a lines node to the function
// literals in its value. They have no probes, so they count as entered.
const literalsOf = "="

// lines covers the positions and run-time names of the code under a name. A
// dot before the name stands for all the methods that bear it.
func (n *node) lines(name string) {
	s := n.scope
	for _, fn := range slices.Concat(s.funcs[name], s.methods[name]) {
		n.parts = append(n.parts, string(fn.lines[:]))
	}
	if method, ok := strings.CutPrefix(name, "."); ok {
		for _, fn := range s.byName[method] {
			n.parts = append(n.parts, string(fn.lines[:]))
		}
	}
	if d := s.decls[strings.TrimPrefix(name, literalsOf)]; d != nil && d.closures > 0 {
		// Function literals in initialisers are numbered across the package.
		n.parts = append(n.parts, string(d.lines[:]), s.startUp().closures.String())
	}
	if name == "init" {
		for _, d := range s.startUp().active {
			if n.parts = append(n.parts, string(d.lines[:])); d.closures > 0 {
				n.parts = append(n.parts, s.startUp().closures.String())
			}
		}
	}
}

// whole covers a package that other code can reach unseen: its bytes, and all
// that its declarations mention.
func (n *node) whole() {
	s := n.scope
	n.parts = append(n.parts, string(s.pkg.Bytes[:]))
	for _, name := range slices.Sorted(maps.Keys(s.decls)) {
		n.use(declKind, name)
	}
	for _, key := range slices.Sorted(maps.Keys(s.funcs)) {
		switch fn := s.funcs[key][0]; {
		case s.pkg.Unprobed:
			n.use(bodyKind, key)
		case fn.receiver == "":
			n.use(declKind, key)
		default:
			n.use(methodKind, fn.name)
		}
	}
}
