package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

// importMap gives the type checker its packages, by path.
type importMap map[string]*types.Package

func (m importMap) Import(path string) (*types.Package, error) { return m[path], nil }

func TestExportedAPIOnlyGrows(t *testing.T) {
	t.Parallel()
	released, err := txtar.ParseFile("testdata/api.txtar")
	if err != nil || len(released.Files) == 0 {
		t.Fatalf("no released API: %v", err)
	}
	var paths []string
	positions, syntax := token.NewFileSet(), map[string]*ast.File{}
	for _, file := range released.Files {
		if syntax[file.Name], err = parser.ParseFile(positions, file.Name, file.Data, 0); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, file.Name)
		for _, imported := range syntax[file.Name].Imports {
			paths = append(paths, strings.Trim(imported.Path.Value, `"`))
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot load the public packages: %v", err)
	}
	known := importMap{}
	for _, p := range loaded {
		known[p.PkgPath] = p.Types
	}
	// Each file comes after those that it imports, whose released form is known by then.
	for _, file := range released.Files {
		old, err := (&types.Config{Importer: known, IgnoreFuncBodies: true}).Check(file.Name, positions, []*ast.File{syntax[file.Name]}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, change := range apidiff.Changes(old, known[file.Name]).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", file.Name, change.Message)
			}
		}
		known[file.Name] = old
	}
}
