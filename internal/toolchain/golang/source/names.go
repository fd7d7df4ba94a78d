package source

import (
	"path"
	"strings"
)

// kind is the first word of a node's name. The import path and the name within
// the package follow, each after a space.
type kind string

const (
	bodyKind      kind = "body"    // a function or method that was entered
	declKind      kind = "decl"    // a package-level name, less any function's body
	methodKind    kind = "method"  // the signatures of the unexported methods of a name
	methodSetKind kind = "methods" // the signatures of the exported methods that go with a type
	spelledKind   kind = "spelled" // those of the other exported methods of a name, in any package
	turnKind      kind = "turn"    // what starts before a package
	linesKind     kind = "lines"   // where a name's code lies
	embedKind     kind = "embed"   // an embedded file
	startKind     kind = "start"   // a package's start-up
	wholeKind     kind = "whole"   // a package's bytes and all that it mentions
	bytesKind     kind = "bytes"   // a package's bytes
	mainKind      kind = "main"    // the binary's start-up
	testsKind     kind = "tests"   // the binary's list of tests

	// These two are notes on the nodes that use them, and stay out of traces.
	traitKind kind = "trait"
	wordKind  kind = "word"
)

func (k kind) of(importPath, name string) string { return string(k) + " " + importPath + " " + name }

func split(node string) (k kind, importPath, name string) {
	first, rest, _ := strings.Cut(node, " ")
	importPath, name, _ = strings.Cut(rest, " ")
	return kind(first), importPath, name
}

// Describe words a node for the user, as the subject of "changed". The weight
// puts the most telling first: a function before the package that holds it.
func (p *Program) Describe(node string) (text string, weight int) {
	k, importPath, name := split(node)
	short := path.Base(importPath)
	if pkg := p.packages[importPath]; pkg != nil && pkg.Name != "main" {
		short = pkg.Name
	}
	switch k {
	case bodyKind:
		return short + "." + name, 0
	case declKind:
		return short + "." + name, 1
	case methodKind:
		return "method " + name + " in package " + short, 2
	case methodSetKind:
		return "the methods of " + short + "." + name, 2
	case spelledKind:
		return "a method named " + name, 2
	case turnKind:
		return "the order in which packages start before " + short, 4
	case embedKind:
		return "embedded file " + name + " of package " + short, 1
	case startKind:
		return "the start-up of package " + short + " (init or variables)", 3
	case mainKind:
		return "the test binary's start-up (packages, their order or GODEBUG)", 4
	case testsKind:
		return "the list of tests", 4
	case linesKind:
		return "the position of " + short + "." + strings.TrimLeft(name, "."+literalsOf), 5
	}
	return "package " + short, 4
}

// IsFunction reports whether a node stands for a function that was entered.
func IsFunction(node string) bool {
	k, _, _ := split(node)
	return k == bodyKind
}
