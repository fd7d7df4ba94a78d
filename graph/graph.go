// Package graph gives names to the things that an action can depend on (files,
// functions, declarations), with their digests and the uses edges between
// them. Names hold no checkout's path, so a trace made in one checkout can be
// checked in another.
package graph

import (
	"sync"

	"github.com/assay-build/assay/cas"
)

// Node is the present state of one name. Its digest covers the node alone and
// must settle its edges: while every digest in a closure holds, so does the
// closure. A name that stands for nothing has the zero Node.
type Node struct {
	Digest cas.Digest
	Uses   []string
}

// Graph resolves each name once, on demand. It is safe for concurrent use.
type Graph struct {
	resolve func(name string) Node

	mu       sync.Mutex
	index    map[string]int32
	vertices []vertex
}

type vertex struct {
	name     string
	resolved bool
	digest   cas.Digest
	uses     []int32
}

// New makes a graph whose nodes come from resolve, which must not call back
// into the graph.
func New(resolve func(name string) Node) *Graph {
	return &Graph{resolve: resolve, index: map[string]int32{}}
}

func (g *Graph) intern(name string) int32 {
	i, ok := g.index[name]
	if !ok {
		i = int32(len(g.vertices))
		g.index[name] = i
		g.vertices = append(g.vertices, vertex{name: name})
	}
	return i
}

func (g *Graph) vertex(i int32) vertex {
	if v := g.vertices[i]; !v.resolved {
		node := g.resolve(v.name)
		v.resolved, v.digest, v.uses = true, node.Digest, make([]int32, len(node.Uses))
		for j, name := range node.Uses {
			v.uses[j] = g.intern(name)
		}
		g.vertices[i] = v
	}
	return g.vertices[i]
}

// Digest returns one node's digest.
func (g *Graph) Digest(name string) cas.Digest {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.vertex(g.intern(name)).digest
}

// Walk visits the roots and all that they use, each once, nearest first. visit
// must not call back into the graph.
func (g *Graph) Walk(roots []string, visit func(name string, digest cas.Digest)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var (
		queue []int32
		seen  []bool
	)
	push := func(i int32) {
		if int(i) >= len(seen) {
			seen = append(seen, make([]bool, len(g.vertices)-len(seen))...)
		}
		if !seen[i] {
			seen[i] = true
			queue = append(queue, i)
		}
	}
	for _, name := range roots {
		push(g.intern(name))
	}
	for next := 0; next < len(queue); next++ {
		v := g.vertex(queue[next])
		visit(v.name, v.digest)
		for _, i := range v.uses {
			push(i)
		}
	}
}
