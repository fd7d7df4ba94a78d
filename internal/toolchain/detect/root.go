package detect

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// FindRoot returns the workspace that a folder belongs to: the nearest folder
// with an assay.toml, at or above its module. Failing that it is the git
// repository or the work file that holds the module, whichever is larger, then
// the module, then the folder itself.
func FindRoot(dir string) string {
	if module := nearest(dir, func(e toolchain.Ecosystem) string { return e.Module }); module != "" {
		dir = module
	} else if workspace.FindUp(dir, ".git") == "" {
		dir = outermostProject(dir)
	}
	top := workspace.FindUp(dir, ".git")
	if home, _ := os.UserHomeDir(); top == home || top == "/" || isPublic(top) {
		top = "" // a repository of dot files
	}
	if work := nearest(dir, func(e toolchain.Ecosystem) string { return e.WorkFile }); work != "" && (top == "" || workspace.Within(work, top)) {
		top = work
	}
	if configured := workspace.FindUp(dir, config.Name); configured != "" && !isPublic(configured) && (top == "" || workspace.Within(top, configured)) {
		return configured
	}
	return cmp.Or(top, dir)
}

// nearest returns the first folder at or above dir that has some ecosystem's file, or "".
func nearest(dir string, file func(toolchain.Ecosystem) string) (found string) {
	for _, e := range ecosystems() {
		if name := file(e); name != "" {
			found = max(found, workspace.FindUp(dir, name)) // Of two such folders, the deeper sorts last.
		}
	}
	return found
}

// outermostProject finds the manifest of any ecosystem, below the user's home.
func outermostProject(dir string) string {
	home, _ := os.UserHomeDir()
	for top := dir; top != home && top != filepath.Dir(top) && !isPublic(top); top = filepath.Dir(top) {
		has := func(name string) bool { return adapter.Exists(top, name) }
		if anyEcosystem(func(e toolchain.Ecosystem) bool { return slices.ContainsFunc(e.Manifests, has) }) {
			dir = top
		}
	}
	return dir
}

// isPublic reports whether a folder is like /tmp, where anyone's files may lie.
func isPublic(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0 && info.Mode().Perm()&0o002 != 0
}
