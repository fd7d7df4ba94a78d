package graph_test

import (
	"fmt"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
)

// A walk finds all that a function uses, directly or not, and nothing else.
func Example() {
	declarations := map[string]graph.Node{
		"Total":   {Digest: cas.Join("return Price() * n"), Uses: []string{"Price"}},
		"Price":   {Digest: cas.Join("return 100 + tax"), Uses: []string{"tax"}},
		"tax":     {Digest: cas.Join("20")},
		"Receipt": {Digest: cas.Join("print(Total())"), Uses: []string{"Total"}},
	}
	g := graph.New(func(name string) graph.Node { return declarations[name] })
	g.Walk([]string{"Total"}, func(name string, _ cas.Digest) { fmt.Println(name) })
	// Output:
	// Total
	// Price
	// tax
}
