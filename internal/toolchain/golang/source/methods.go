package source

import (
	"go/token"
	"slices"

	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/toolchain/golang/methods"
)

// An exported method can matter without being entered: a type may come to satisfy an interface,
// reflection may list it, and it may hide a field or a method that was promoted. So it counts
// with its type if an interface in the binary has its name, or if any code there lists methods.
// Otherwise it counts for the code that spells its name.

// methodIndex is what a binary's methods have in common.
type methodIndex struct {
	// listed says that any method can be reached without its name.
	listed bool
	// required holds the methods of the interfaces in the user's code.
	required map[string]bool
	// owners holds the packages that have an exported method of each name.
	owners  map[string][]*scope
	outside map[string]bool
}

func (p *Program) indexMethods() methodIndex {
	index := methodIndex{listed: len(p.binary.Exposed) > 0 || p.binary.Linked&ListsMethods != 0, required: map[string]bool{}, owners: map[string][]*scope{}, outside: p.binary.Outside()}
	for _, pkg := range p.binary.Packages {
		s := pkg.load()
		index.listed = index.listed || s.err != nil
		for _, file := range s.files {
			index.listed = index.listed || file.listsMethods
			for _, name := range file.required {
				index.required[name] = true
			}
		}
		for name := range s.byName {
			index.owners[name] = append(index.owners[name], s)
		}
	}
	return index
}

// goesWithType reports whether the methods of a name can be reached by code that does not spell it.
func (p *Program) goesWithType(name string, world *World) bool {
	index := p.methods()
	return index.listed || index.required[name] || methods.IsStandard(name) ||
		slices.ContainsFunc(world.Requires[name], func(importPath string) bool { return index.outside[importPath] })
}

// methodSet covers those exported methods of a type that go with it.
func (p *Program) methodSet(pkg *Package, name string) graph.Node {
	n := &node{scope: pkg.load()}
	for _, method := range n.scope.methods[name] {
		if token.IsExported(method.name) && p.goesWithType(method.name, pkg.World) {
			n.addMethod(method)
		}
	}
	return n.done()
}

// spelled covers the exported methods of one name, unless those go with their types.
func (p *Program) spelled(name string) graph.Node {
	owners, n := p.methods().owners[name], &node{}
	if len(owners) == 0 {
		return graph.Node{}
	}
	for _, n.scope = range owners {
		if !p.goesWithType(name, n.scope.pkg.World) {
			n.parts = append(n.parts, n.scope.pkg.Path)
			n.methodsNamed(name)
		}
	}
	if n.parts == nil {
		return graph.Node{}
	}
	return n.done()
}
