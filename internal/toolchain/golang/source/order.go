package source

import (
	"strconv"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
)

// Turn places one of the user's packages in the start-up of a binary.
type Turn struct {
	Path string
	// After counts the packages of Binary.Effects that start before it.
	After int
}

// mainNode covers what happens before any test runs. A package that does
// nothing at start-up can take its turn at any time, or come and go.
func (p *Program) mainNode() graph.Node {
	parts := append([]string{string(p.binary.Effects[:])}, p.binary.Exposed...)
	node := graph.Node{Digest: cas.Join(append(parts, p.actingBefore("")...)...)}
	for _, pkg := range p.binary.Packages {
		node.Uses = append(node.Uses, startKind.of(pkg.Path, ""))
	}
	for _, importPath := range p.binary.Exposed {
		node.Uses = append(node.Uses, wholeKind.of(importPath, ""))
	}
	for _, importPath := range p.tested() {
		node.Uses = append(node.Uses, startKind.of(importPath, ""), declKind.of(importPath, "TestMain"))
	}
	return node
}

// actingBefore describes the turns of the packages that act at start-up, up to and with that of one package.
func (p *Program) actingBefore(last string) (parts []string) {
	for _, turn := range p.binary.Turns {
		if pkg := p.packages[turn.Path]; turn.Path == last || pkg.load().acts() {
			if parts = append(parts, turn.Path, strconv.Itoa(turn.After)); !p.binary.Sure {
				parts = append(parts, string(pkg.Links[:]))
			}
		}
		if turn.Path == last {
			break
		}
	}
	return parts
}
