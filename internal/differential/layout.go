package differential

import (
	"errors"
	"fmt"
	"go/version"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/internal/differential/edit"
	"github.com/assay-build/assay/internal/differential/tree"
)

// split makes a module of each top-level folder that has Go code, and joins them
// in a go.work. No import path changes, so the code is still its authors' own.
func split(files tree.Tree) (tree.Tree, error) {
	root, err := modfile.ParseLax("go.mod", []byte(files.Text("go.mod")), nil)
	if err != nil {
		return files, err
	}
	language := "1.18" // The first with go.work.
	if root.Go != nil && version.Compare("go"+root.Go.Version, "go"+language) > 0 {
		language = root.Go.Version
	}
	var folders []string
	for _, name := range edit.Sources(files) {
		if top, _, nested := strings.Cut(name, "/"); nested && !slices.Contains(folders, top) {
			folders = append(folders, top)
		}
	}
	if len(folders) == 0 {
		return files, errors.New("a go.work needs a package below the module's root: choose another module, or leave out -work")
	}
	work := fmt.Sprintf("go %s\n\nuse .\n", language)
	for _, top := range folders {
		work += fmt.Sprintf("use ./%s\n", top)
		files = files.With(top+"/go.mod", fmt.Sprintf("module %s\n\ngo %s\n", path.Join(root.Module.Mod.Path, top), language))
	}
	return files.With("go.work", work), nil
}

// patterns returns ways to select every package. The first is go test's.
func patterns(files tree.Tree, module string) []string {
	if files.Has("go.work") {
		return []string{module + "/...", "work", ""}
	}
	return []string{"./...", ""}
}
