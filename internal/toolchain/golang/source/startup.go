package source

import (
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/cas"
)

// startUp is the order in which a package initialises its variables.
type startUp struct {
	// active lists the initialisers that are not inert, as they run.
	active []*decl
	// turns counts the active initialisers that run before each variable's.
	turns map[*decl]int
	// closures covers the number of function literals in each initialiser.
	closures cas.Digest
	// unsettled is set if names alone do not settle the order. It holds all that
	// the order can depend on.
	unsettled *node
}

// start covers what a package does before any test runs.
func (n *node) start() {
	s := n.scope
	// External tests that do nothing at start-up are as good as none.
	if n.work(); len(n.parts) > 0 || s.funcs["init"] != nil || !s.pkg.External {
		n.parts = append(n.parts, s.pkg.Name, s.pkg.Folder)
		n.use(bodyKind, "init")
	}
}

// readActs reports whether it can matter when the package starts.
func (s *scope) readActs() bool {
	n := &node{scope: s}
	n.work()
	return s.err != nil || len(n.parts) > 0 || s.funcs["init"] != nil
}

// work covers a package's start-up besides its init functions.
func (n *node) work() {
	s := n.scope
	order := s.startUp()
	for _, d := range order.active {
		n.parts = append(n.parts, d.name)
		n.add(&d.part)
	}
	if s.pkg.Light {
		n.light()
	}
	var imported Traits
	for _, file := range s.files {
		for _, spec := range file.imports {
			traits := s.pkg.World.Traits[spec.path]
			if imported |= traits & SetsLogFlags; spec.name == "_" {
				imported |= traits & OpensFiles
			}
		}
	}
	if imported&SetsLogFlags != 0 {
		n.parts = append(n.parts, "log flags")
		n.note(SeesLines)
	}
	n.note(imported & OpensFiles)
	if order.unsettled != nil {
		n.parts, n.uses = append(n.parts, order.unsettled.parts...), append(n.uses, order.unsettled.uses...)
	}

	reaches := slices.Clone(s.pkg.Reaches)
	for _, file := range s.files {
		reaches = append(reaches, file.Linknames...)
	}
	if len(reaches) > 0 || s.pkg.Foreign {
		n.note(CallsKernel | OpensFiles)
	}
	if len(reaches) > 0 || s.pkg.Foreign || s.pkg.Unprobed {
		reaches = append(reaches, s.pkg.Path)
	}
	for _, importPath := range reaches {
		if s.pkg.World.Local[importPath] {
			n.parts, n.uses = append(n.parts, importPath), append(n.uses, wholeKind.of(importPath, ""))
		}
	}
}

// light covers the initialisers that can decide whether a package gets a turn.
// One that the compiler works out by inlining may be left to run time by a probe.
func (n *node) light() {
	for _, d := range n.scope.variables {
		if d.value != nil && d.value.builds {
			// The definitions of its types matter here, and their methods do not.
			n.parts = append(n.parts, string(d.tokens[:]))
			for _, name := range d.names {
				if named := n.scope.decls[name]; named != nil {
					n.parts = append(n.parts, string(named.tokens[:]))
				}
			}
		}
		if d.value != nil && d.value.calls {
			n.note(Reorders)
		}
	}
	if len(n.parts) > 0 || n.scope.funcs["init"] != nil {
		n.parts = append(n.parts, string(n.scope.pkg.Links[:]))
	}
}

// standardConstant knows the constants that initialisers most often name.
func standardConstant(importPath, name string) bool {
	switch importPath {
	case "time":
		return slices.Contains([]string{"Nanosecond", "Microsecond", "Millisecond", "Second", "Minute", "Hour", "RFC3339", "RFC3339Nano", "DateTime", "DateOnly"}, name)
	case "math":
		return strings.HasPrefix(name, "Max") || strings.HasPrefix(name, "Min") || name == "Pi"
	case "net/http":
		return strings.HasPrefix(name, "Status") || strings.HasPrefix(name, "Method")
	}
	return false
}

func (s *scope) isActive(d *decl) bool {
	if d.value == nil {
		return false
	}
	imports := s.imports[d.file]
	mayBeVariable := func(operand string) bool {
		name, member, selects := strings.Cut(operand, ".")
		if other := s.decls[name]; other != nil {
			return other.kind == token.VAR
		}
		if standardConstant(imports.byName[name], member) || !d.value.risky && s.pkg.World.isStandard(imports.byName[name]) {
			return false
		}
		return selects || !s.declares(name) && token.IsExported(name) && len(imports.dots) > 0
	}
	mayAct := func(callee string) bool {
		if qualifier, name, ok := strings.Cut(callee, "."); ok {
			return imports.byName[qualifier] != "errors" || name != "New" // under another name
		}
		return s.declares(callee) || !inertBuiltin(callee)
	}
	mayConvertBadly := func(callee string) bool {
		target := s.decls[callee]
		return (target == nil || target.kind != token.TYPE) && (callee != "time.Duration" || imports.byName["time"] != "time") && mayAct(callee)
	}
	unhashable := func(key string) bool {
		owner, _, _ := strings.Cut(key, ".") // A method expression is a function too.
		return s.funcs[key] != nil || owner != key && s.decls[owner] != nil
	}
	return slices.ContainsFunc(d.value.conversions, mayConvertBadly) || slices.ContainsFunc(d.value.keys, unhashable) ||
		d.value.active || slices.ContainsFunc(d.value.operands, mayBeVariable) || slices.ContainsFunc(d.value.callees, mayAct) ||
		slices.ContainsFunc(d.value.harmless, func(c harmlessCall) bool { return s.mayPanic(c, imports) })
}

// readsStandard reports whether an initialiser may read a variable of the standard library.
// Its value then depends on which packages have started before.
func (s *scope) readsStandard(d *decl) bool {
	return slices.ContainsFunc(d.value.operands, func(operand string) bool {
		name, member, _ := strings.Cut(operand, ".")
		importPath := s.imports[d.file].byName[name]
		return s.pkg.World.isStandard(importPath) && !standardConstant(importPath, member)
	})
}

// orderStartUp follows the language's rule: the next variable is the earliest
// whose references, through any functions, are all initialised.
//
// Without types, some references are sure and others only possible: a method
// is known by its name alone, and a name may be a local's. The order is worked
// out from the sure ones. If it also satisfies the possible ones, it is the
// order for every set of references in between, so it is the real one.
func (s *scope) orderStartUp() startUp {
	order := startUp{turns: map[*decl]int{}}
	refs := newReferences(s)
	position := make([]int, len(s.variables))
	var closures []string
	for turn, v := range refs.order() {
		d := s.variables[v]
		position[v], order.turns[d] = turn, len(order.active)
		if s.isActive(d) {
			order.active = append(order.active, d)
		}
		if d.closures > 0 {
			closures = append(closures, d.name, strconv.Itoa(d.closures))
		}
	}
	order.closures = cas.Join(closures...)
	if len(order.active) == 0 {
		return order
	}
	for v := range s.variables {
		if slices.ContainsFunc(refs.variablesFrom(v, true), func(w int) bool { return position[w] > position[v] }) {
			order.unsettled = refs.describe()
			break
		}
	}
	return order
}
