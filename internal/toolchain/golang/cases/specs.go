package cases

import (
	"go/ast"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// ginkgoNode matches the functions that declare a spec or a container of specs.
var ginkgoNode = adapter.Pattern(`^[FPX]?(Describe|DescribeTable|DescribeTableSubtree|Context|When|It|Specify|Entry)$`)

// Focus returns the argument that makes Ginkgo run the specs that are declared at a line of a file. Line 0 stands for all.
func Focus(file string, line int) string {
	focus := "-ginkgo.focus-file=/" + regexp.QuoteMeta(filepath.Base(file)) + "$"
	if line > 0 {
		focus += ":" + strconv.Itoa(line)
	}
	return focus
}

// specs finds the specs and containers within a node. Each is named by its containers' texts and its own.
func (f *Folder) specs(within ast.Node, above string) (found []toolchain.Case) {
	if f.namedBy["RunSpecs"] == nil || f.oldGinkgo {
		return nil
	}
	ast.Inspect(within, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok || node == within || len(call.Args) == 0 {
			return true
		}
		names := namesIn(call.Fun)
		if len(names) == 0 || len(names) > 2 || !ginkgoNode().MatchString(names[len(names)-1]) {
			return true
		}
		at := f.fset.PositionFor(call.Lparen, false)
		name, ok := text(call.Args[0])
		if !ok {
			name = "line " + strconv.Itoa(at.Line)
		} else if names[len(names)-1] == "When" {
			name = "when " + name // as Ginkgo words it
		}
		tests, _ := f.testsThatName("RunSpecs")
		found = append(found, f.newCase(call, above+name, tests, toolchain.Part{Args: []string{Focus(at.Filename, at.Line)}}))
		found = append(found, f.specs(call, above+name+" ")...)
		return false
	})
	return found
}
