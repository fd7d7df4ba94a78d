package source

import (
	"maps"
	"slices"
)

// MayOpenFiles reports whether some tests can come to look at a file, before they have ever run. It follows
// every name from start-up and from the tests, into the function or the methods that bear it.
func (p *Program) MayOpenFiles(tests []string) bool {
	if p.startUpOpensFiles() {
		return true
	}
	var roots []string
	for _, importPath := range p.tested() {
		for _, test := range tests {
			roots = append(roots, bodyKind.of(importPath, test))
		}
	}
	return p.mayOpenFiles(roots)
}

func (p *Program) mayOpenFiles(roots []string) bool {
	for seen := map[string]bool{}; len(roots) > 0; {
		reach := p.walk(roots)
		if roots = nil; reach.Unreadable || reach.Traits&OpensFiles != 0 {
			return true
		}
		for _, node := range reach.Nodes {
			k, importPath, name := split(node)
			if pkg := p.packages[importPath]; !seen[node] && pkg != nil && (k == declKind || k == wholeKind) {
				seen[node] = true
				s := pkg.load()
				keys := []string{name}
				if k == wholeKind {
					keys = slices.Collect(maps.Keys(s.funcs))
				}
				for _, method := range s.methods[name] {
					keys = append(keys, method.key())
				}
				for _, key := range keys {
					roots = append(roots, bodyKind.of(importPath, key))
				}
			}
		}
	}
	return false
}
