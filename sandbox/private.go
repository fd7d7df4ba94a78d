package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// privateFolders are a command's HOME and TMPDIR below level Namespaces.
type privateFolders struct{ root, home, tmp string }

// makePrivateFolders keeps the names short, because a Unix socket's path has
// room for about a hundred bytes. Those of root's server belong to nobody.
func makePrivateFolders(scratch string, server bool) (privateFolders, error) {
	root, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return privateFolders{}, fmt.Errorf("cannot make the command's private folders: %w", err)
	}
	p := privateFolders{root, filepath.Join(root, "h"), filepath.Join(root, "t")}
	if err := errors.Join(os.Mkdir(p.home, 0o700), os.Mkdir(p.tmp, 0o700)); err != nil {
		p.remove()
		return privateFolders{}, fmt.Errorf("cannot make the command's private folders: %w", err)
	}
	if server && os.Geteuid() == 0 {
		if err := errors.Join(os.Chown(root, nobody, nobody), os.Chown(p.home, nobody, nobody), os.Chown(p.tmp, nobody, nobody)); err != nil {
			p.remove()
			return privateFolders{}, fmt.Errorf("cannot hand the server its private folders: %w", err)
		}
	}
	return p, nil
}

func (p privateFolders) remove() { removeTree(p.root) }

// removeTree also removes folders without write permission, such as those of
// a Go module cache. What still resists goes with the scratch folder.
func removeTree(root string) {
	if os.RemoveAll(root) == nil {
		return
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(root)
}

// withPrivateFolders adds HOME and TMPDIR to env unless it sets them.
func withPrivateFolders(env []string, home, tmp string) []string {
	env = slices.Clip(env)
	for _, added := range [][2]string{{"HOME=", home}, {"TMPDIR=", tmp}} {
		if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, added[0]) }) {
			env = append(env, added[0]+added[1])
		}
	}
	return env
}
