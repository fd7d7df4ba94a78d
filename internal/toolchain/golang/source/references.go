package source

import (
	"go/token"
	"slices"
	"strconv"
)

// references is the graph that orders a package's initialisers. Its first
// vertices are the variables, as declared. The rest are the functions, methods
// and constants that they lead to.
type references struct {
	scope    *scope
	vertices []reference
	index    map[*part]int
	// visited holds, for each vertex, the number of the last search to reach it.
	visited  []int
	searches int
}

type reference struct {
	kind           kind
	name           string
	part           *part
	sure, possible []int
}

func newReferences(s *scope) *references {
	r := &references{scope: s, index: map[*part]int{}}
	for _, d := range s.variables {
		r.vertex(declKind, d.name, &d.part)
	}
	for i := 0; i < len(r.vertices); i++ {
		var sure, possible []int
		p := r.vertices[i].part
		for _, name := range p.names {
			d := s.decls[name]
			var to int
			switch {
			case !s.declares(name), d != nil && d.kind == token.TYPE:
				continue
			case d != nil:
				to = r.vertex(declKind, name, &d.part)
			default:
				to = r.vertex(bodyKind, name, &s.funcs[name][0].whole)
			}
			if has(p.unsure, name) || d != nil && d.kind == token.CONST {
				possible = append(possible, to)
			} else {
				sure = append(sure, to)
			}
		}
		for _, name := range p.selectors {
			for _, method := range s.byName[name] {
				possible = append(possible, r.vertex(bodyKind, method.key(), &method.whole))
			}
		}
		r.vertices[i].sure, r.vertices[i].possible = sure, possible
	}
	r.visited = make([]int, len(r.vertices))
	return r
}

func (r *references) vertex(kind kind, name string, p *part) int {
	i, ok := r.index[p]
	if !ok {
		i = len(r.vertices)
		r.index[p], r.vertices = i, append(r.vertices, reference{kind: kind, name: name, part: p})
	}
	return i
}

func (r *references) isVariable(i int) bool { return i < len(r.scope.variables) }

// variablesFrom returns the other variables that v refers to, directly or
// through functions.
func (r *references) variablesFrom(v int, possible bool) []int {
	r.searches++
	r.visited[v] = r.searches
	var found []int
	for stack := []int{v}; len(stack) > 0; {
		from := r.vertices[stack[len(stack)-1]]
		stack = stack[:len(stack)-1]
		edges := from.sure
		if possible {
			edges = slices.Concat(from.sure, from.possible)
		}
		for _, to := range edges {
			if r.visited[to] == r.searches {
				continue
			}
			if r.visited[to] = r.searches; r.isVariable(to) {
				found = append(found, to)
			} else {
				stack = append(stack, to)
			}
		}
	}
	return found
}

// order returns the variables in the order that the sure references give.
func (r *references) order() []int {
	count := len(r.scope.variables)
	waits, waiters := make([]int, count), make([][]int, count)
	var ready, order []int
	for v := range count {
		for _, w := range r.variablesFrom(v, false) {
			waits[v]++
			waiters[w] = append(waiters[w], v)
		}
		if waits[v] == 0 {
			ready = append(ready, v)
		}
	}
	for len(ready) > 0 {
		v := ready[0]
		ready, order = ready[1:], append(order, v)
		for _, waiter := range waiters[v] {
			if waits[waiter]--; waits[waiter] == 0 {
				at, _ := slices.BinarySearch(ready, waiter)
				ready = slices.Insert(ready, at, waiter)
			}
		}
	}
	for v := range count { // A cycle is the compiler's to report.
		if waits[v] > 0 {
			order = append(order, v)
		}
	}
	return order
}

// describe covers all that the real order can depend on: the sure references
// that lead to a variable, and the whole of any code whose possible ones do.
func (r *references) describe() *node {
	leads := r.leadingToVariables()
	n := &node{scope: r.scope}
	for i, from := range r.vertices {
		if !leads[i] {
			continue
		}
		n.parts = append(n.parts, from.name, strconv.FormatBool(r.isVariable(i)))
		for _, to := range from.sure {
			if leads[to] {
				n.parts = append(n.parts, "to "+r.vertices[to].name)
			}
		}
		if !slices.ContainsFunc(from.possible, func(to int) bool { return leads[to] }) {
			continue
		}
		if n.parts = append(n.parts, "unsure"); from.name == "_" {
			n.add(from.part)
		} else {
			n.use(from.kind, from.name)
		}
	}
	return n
}

func (r *references) leadingToVariables() []bool {
	into := make([][]int, len(r.vertices))
	for i, from := range r.vertices {
		for _, to := range slices.Concat(from.sure, from.possible) {
			into[to] = append(into[to], i)
		}
	}
	leads := make([]bool, len(r.vertices))
	var mark func(int)
	mark = func(i int) {
		if !leads[i] {
			leads[i] = true
			for _, from := range into[i] {
				mark(from)
			}
		}
	}
	for v := range r.scope.variables {
		mark(v)
	}
	return leads
}
