package rust

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/toolchain/ledger"
	"github.com/assay-build/assay/internal/workspace"
)

// foreignFile lists the packages of the last build that came from a registry or a repository.
const foreignFile = "foreign"

// mend leaves to cargo the edits that it is likely to notice. It misses one that
// keeps a file's time, and whatever a macro, a build script or the linker reads undeclared.
func (c *cargo) mend(changes []ledger.Change, known bool) (forced bool, err error) {
	for _, change := range changes {
		name := filepath.Base(change.Path)
		switch {
		case c.isVendored(change.Path):
			return true, os.RemoveAll(c.target())
		case change.Evident && (filepath.Ext(name) == ".rs" || name == manifestName || name == "Cargo.lock"):
		case workspace.Within(c.Root, change.Path) || change.Folder || filepath.Ext(name) == ".rs":
			known = false
		default:
			// Any package may have used a file of the system's.
			return true, os.RemoveAll(c.target())
		}
	}
	if known {
		return false, nil
	}
	return true, c.forgetOwn()
}

// isVendored ignores the folders that hold the project too.
func (c *cargo) isVendored(path string) bool {
	shared := c.Dir
	for shared != "/" && !workspace.Within(shared, path) {
		shared = filepath.Dir(shared)
	}
	return strings.Contains("/"+strings.TrimPrefix(path, shared), "/vendor/")
}

// forgetOwn makes cargo compile the user's own packages again. The compiler's
// incremental cache stays, since that goes by content.
func (c *cargo) forgetOwn() error {
	foreign := strings.Fields(adapter.Text(c.folder, foreignFile)) // Without it none is spared.
	native, _ := fs.Glob(os.DirFS(c.target()), "*/.fingerprint/*-*")
	cross, _ := fs.Glob(os.DirFS(c.target()), "*/*/.fingerprint/*-*")
	if native == nil && cross == nil {
		// This cargo keeps them elsewhere.
		return os.RemoveAll(c.target())
	}
	var err error
	for _, path := range append(native, cross...) {
		if name := filepath.Base(path); !slices.Contains(foreign, name[:strings.LastIndexByte(name, '-')]) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.target(), path)))
		}
	}
	return err
}

// made returns the files that a run left, and notes which packages are foreign.
func (c *cargo) made(outcome toolchain.Outcome) (files []string) {
	var own, foreign []string
	for _, a := range c.read(outcome).artifacts {
		if a.isOwn() {
			own, files = append(own, a.packageName()), append(files, a.Filenames...)
		} else {
			foreign = append(foreign, a.packageName())
		}
	}
	if outcome.ExitCode == 0 {
		foreign = slices.DeleteFunc(foreign, func(name string) bool { return slices.Contains(own, name) })
		_ = os.WriteFile(filepath.Join(c.folder, foreignFile), []byte(strings.Join(foreign, "\n")), 0o600) // Without it more is rebuilt.
	}
	return files
}
