package edit

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/differential/tree"
)

// mendedMoves moves a package and mends every import of it.
func mendedMoves(f *file) []choice {
	to := f.destination()
	return []choice{{what: "move the package to " + to, apply: func() tree.Tree { return f.move(f.tree, to, f.importers()) }}}
}

// unmendedMoves moves a package and leaves some import of the old path behind.
// An importer with no tests is the easiest to overlook, so it may add one first.
func unmendedMoves(f *file) []choice {
	if isTest(f.name) || f.syntax.Name.Name == "main" {
		return nil
	}
	to, importers := f.destination(), f.importers()
	what := "move the package to " + to
	if len(importers) > 0 && f.random.IntN(2) == 0 {
		left := pick(f.random, importers...)
		others := slices.DeleteFunc(slices.Clone(importers), func(name string) bool { return name == left })
		return []choice{
			{what: what + " and mend no import", apply: func() tree.Tree { return f.move(f.tree, to, nil) }},
			{what: what + " and mend all but " + left, apply: func() tree.Tree { return f.move(f.tree, to, others) }},
		}
	}
	// Beside the package, the command may import it even if it is internal.
	command := path.Join(path.Dir(path.Dir(f.name)), f.fresh(), "main.go")
	prepared := f.tree.With(command, fmt.Sprintf("package main\n\nimport _ %s\n\nfunc main() {}\n", f.importOf(path.Dir(f.name))))
	return series(
		Edit{Preparation, "add the importer " + command, prepared},
		Edit{MoveUnmended, what + " and mend all but " + command, f.move(prepared, to, importers)})
}

// destination returns another name for f's folder, or another place for it.
func (f *file) destination() string {
	dir := path.Dir(f.name)
	return pick(f.random, path.Join(path.Dir(dir), f.fresh()), path.Join(path.Dir(dir), f.fresh(), path.Base(dir)))
}

// importOf returns a folder's import path, in quotes.
func (m *module) importOf(dir string) string { return strconv.Quote(path.Join(m.path(), dir)) }

// importers lists the files that import f's package.
func (f *file) importers() []string {
	imported := f.importOf(path.Dir(f.name))
	return slices.DeleteFunc(slices.Clone(f.names), func(name string) bool { return !strings.Contains(f.tree.Text(name), imported) })
}

// move mends the imports in some files, and moves f's package with its data.
// The packages below it and the module's own files stay.
func (f *file) move(t tree.Tree, to string, mended []string) tree.Tree {
	from := path.Dir(f.name)
	for _, name := range mended {
		t = t.With(name, strings.ReplaceAll(t.Text(name), f.importOf(from), f.importOf(to)))
	}
	owners := map[string]bool{".": true, "vendor": true}
	for _, name := range Sources(t) {
		owners[path.Dir(name)] = true
	}
	for _, name := range t.Files() {
		owner := path.Dir(name)
		for !owners[owner] && !t.Has(owner+"/go.mod") {
			owner = path.Dir(owner)
		}
		if owner == from && name[0] != '.' && !describesModule(name) {
			t = t.Moved(name, path.Join(to, strings.TrimPrefix(name, from+"/")))
		}
	}
	return t
}

func describesModule(name string) bool {
	return slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum", "assay.toml"}, path.Base(name))
}
