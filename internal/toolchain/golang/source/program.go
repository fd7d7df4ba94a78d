package source

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
)

// Binary describes one test binary.
type Binary struct {
	// Path is the import path of the package under test.
	Path string
	// Packages are the user's own that it links, sorted by path.
	Packages []*Package
	// Exposed lists those that outside code imports.
	Exposed []string
	// Outside returns the import paths of the packages that are neither those nor the standard library's.
	Outside func() map[string]bool
	// Linked holds the traits that it has by linking some package.
	Linked Traits
	// Effects covers the default GODEBUG, and the order of the other packages whose start-up can have an effect.
	Effects cas.Digest
	// Turns lists the Packages in the order in which they start, if that is Sure.
	Turns []Turn
	Sure  bool
	// Tests covers the list of its tests.
	Tests cas.Digest
}

// Program is the graph of one test binary. It reads a package only when a node
// of it is asked for, and is safe for concurrent use.
type Program struct {
	binary   Binary
	packages map[string]*Package
	graph    *graph.Graph
	methods  func() methodIndex
	// startUpOpensFiles is MayOpenFiles for the code that runs around every test.
	startUpOpensFiles func() bool
}

// NewProgram reads nothing yet.
func NewProgram(b Binary) *Program {
	p := &Program{binary: b, packages: make(map[string]*Package, len(b.Packages))}
	for _, pkg := range b.Packages {
		p.packages[pkg.Path] = pkg
	}
	p.graph, p.methods = graph.New(p.resolve), sync.OnceValue(p.indexMethods)
	p.startUpOpensFiles = sync.OnceValue(func() bool { return p.mayOpenFiles([]string{mainKind.of("", "")}) })
	return p
}

// tested returns the import paths that can hold tests.
func (p *Program) tested() []string { return []string{p.binary.Path, p.binary.Path + "_test"} }

func (p *Program) resolve(name string) graph.Node {
	k, importPath, member := split(name)
	switch k {
	case traitKind, wordKind:
		return graph.Node{}
	case testsKind:
		return graph.Node{Digest: p.binary.Tests}
	case mainKind:
		return p.mainNode()
	case turnKind:
		return graph.Node{Digest: cas.Join(p.actingBefore(importPath)...)}
	case spelledKind:
		return p.spelled(member)
	}
	if pkg := p.packages[importPath]; pkg != nil && k == methodSetKind {
		return p.methodSet(pkg, member)
	} else if pkg != nil {
		return pkg.node(k, member)
	}
	return graph.Node{}
}

// Digest returns a node's present digest.
func (p *Program) Digest(node string) cas.Digest { return p.graph.Digest(node) }

// Body names the node of a function in the package with that import path.
func Body(importPath string, fn *Func) string { return bodyKind.of(importPath, fn.key()) }

// Run is what one process of the binary was seen to do.
type Run struct {
	// Tests were selected, and Entered holds the Body nodes that probes reported.
	Tests, Entered []string
	// Unseen says that functions may have run without a report.
	Unseen bool
	// StartedItself says that it ran its own binary again.
	StartedItself bool
}

// Reach is what a run's result depends on in the source.
type Reach struct {
	Nodes   []string
	Digests []cas.Digest
	Traits  Traits
	// Words may name environment variables that the code reads.
	Words []string
	// Unreadable says that some source could not be read as planned.
	Unreadable bool
}

// Reach returns the closure of a run.
func (p *Program) Reach(run Run) Reach {
	roots := append([]string{mainKind.of("", "")}, run.Entered...)
	for _, importPath := range p.tested() {
		for _, test := range run.Tests {
			roots = append(roots, bodyKind.of(importPath, test))
		}
	}
	reach := p.walk(roots)
	if run.Unseen {
		return p.Widen(reach)
	}
	if run.StartedItself {
		reach.Traits |= SeesLines // in what the child's testing package prints
	}
	var extra []string
	if run.StartedItself || p.mainReflects() {
		extra = append(extra, testsKind.of("", ""))
	}
	if both := PanicsWithLine | Recovers; reach.Traits&both == both {
		reach.Traits |= SeesLines
	}
	if reach.Traits&SeesLines != 0 {
		extra = append(extra, positions(reach)...)
	}
	more := p.walk(extra)
	for i, node := range more.Nodes {
		if more.Digests[i] != (cas.Digest{}) {
			reach.Nodes, reach.Digests = append(reach.Nodes, node), append(reach.Digests, more.Digests[i])
		}
	}
	return reach
}

// Everything returns the reach of a run without probes: every package's bytes.
// Its words are those of the code that runs before the tests, because package
// testing logs no variable until then.
func (p *Program) Everything() Reach {
	early := []string{mainKind.of("", "")}
	for _, importPath := range p.tested() {
		early = append(early, bodyKind.of(importPath, "TestMain"))
	}
	return p.Widen(p.walk(early))
}

// Widen replaces a reach's nodes with every package's bytes. Any function may
// have run, so each one's traits count.
func (p *Program) Widen(reach Reach) Reach {
	var bodies []string
	for _, pkg := range p.binary.Packages {
		for key := range pkg.load().funcs {
			bodies = append(bodies, bodyKind.of(pkg.Path, key))
		}
	}
	all := p.walk(append(bodies, mainKind.of("", "")))
	wide := Reach{Traits: all.Traits, Words: reach.Words, Unreadable: all.Unreadable}
	wide.Nodes = []string{mainKind.of("", "")}
	for _, pkg := range p.binary.Packages {
		wide.Nodes = append(wide.Nodes, bytesKind.of(pkg.Path, ""))
	}
	for _, node := range wide.Nodes {
		wide.Digests = append(wide.Digests, p.Digest(node))
	}
	return wide
}

func (p *Program) walk(roots []string) Reach {
	var reach Reach
	p.graph.Walk(roots, func(node string, digest cas.Digest) {
		switch k, _, name := split(node); k {
		case traitKind:
			traits, _ := strconv.Atoi(name)
			reach.Traits |= Traits(traits)
		case wordKind:
			reach.Words = append(reach.Words, name)
		default:
			reach.Nodes, reach.Digests = append(reach.Nodes, node), append(reach.Digests, digest)
			reach.Unreadable = reach.Unreadable || digest == unreadable
		}
	})
	return reach
}

// mainReflects reports whether TestMain could read the tests out of testing.M.
func (p *Program) mainReflects() bool {
	return slices.ContainsFunc(p.tested(), func(importPath string) bool {
		return p.walk([]string{bodyKind.of(importPath, "TestMain")}).Traits&Reflects != 0
	})
}

// positions names the lines nodes of the code that a reach can ask about.
func positions(reach Reach) []string {
	var nodes []string
	for _, node := range reach.Nodes {
		switch k, importPath, name := split(node); {
		case k == bodyKind:
			nodes = append(nodes, linesKind.of(importPath, name))
		case k == declKind && reach.Traits&SeesFunctions != 0:
			nodes = append(nodes, linesKind.of(importPath, name))
		case k == declKind:
			nodes = append(nodes, linesKind.of(importPath, literalsOf+name))
		case k == methodKind && reach.Traits&SeesFunctions != 0:
			nodes = append(nodes, linesKind.of(importPath, "."+name))
		}
	}
	return nodes
}

// InitialisedByCall reports whether some package has a variable of that name whose
// initialiser calls a function.
func (p *Program) InitialisedByCall(name string) bool {
	return slices.ContainsFunc(p.binary.Packages, func(pkg *Package) bool {
		d := pkg.load().decls[name]
		return d != nil && d.value != nil && d.value.calls
	})
}

// Foresee gives the traits of a test and of the functions in test files that
// it names, before it has run.
func (p *Program) Foresee(test string) Traits {
	var traits Traits
	for _, importPath := range p.tested() {
		pkg := p.packages[importPath]
		if pkg == nil {
			continue
		}
		s := pkg.load()
		seen := map[string]bool{test: true}
		for queue := []string{test}; len(queue) > 0; queue = queue[1:] {
			for _, fn := range s.funcs[queue[0]] {
				if !strings.HasSuffix(fn.whole.file.name, "_test.go") {
					continue
				}
				for _, used := range pkg.node(bodyKind, queue[0]).Uses {
					switch k, from, name := split(used); {
					case k == traitKind:
						own, _ := strconv.Atoi(name)
						traits |= Traits(own)
					case k == declKind && from == importPath && !seen[name]:
						seen[name], queue = true, append(queue, name)
					}
				}
			}
		}
	}
	return traits
}
