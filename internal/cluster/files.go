package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/workspace"
)

// sharedFiles lists, from the root, what workers get: what git would track, or
// outside a repository all but dot files, and the declared inputs.
func (c *Cluster) sharedFiles(ctx context.Context) (paths []string, err error) {
	root := c.workspace.Root
	if !inRepository(root) {
		paths = filesBelow(root, ".", func(name string) bool { return name[0] == '.' })
	} else if paths, err = trackable(ctx, root, "."); err != nil {
		// Guessing what git ignores could send secrets.
		return nil, fmt.Errorf("%s: git cannot list the files to send it: %w", c.client.Address(), err)
	}
	for _, pattern := range c.settings.Inputs {
		matches, _ := fs.Glob(os.DirFS(root), filepath.Clean(pattern)) // The pattern has been checked.
		for _, match := range matches {
			paths = append(paths, filesBelow(root, match, func(name string) bool { return name == ".git" })...)
		}
	}
	private := append(c.workspace.OwnFolders(), c.keyFiles(root)...)
	return slices.DeleteFunc(paths, func(path string) bool {
		return strings.Contains("/"+path+"/", "/.git/") || slices.ContainsFunc(private, func(dir string) bool { return workspace.Within(dir, root+"/"+path) })
	}), nil
}

// keyFiles lists the files that hold the cluster's own credentials.
func (c *Cluster) keyFiles(root string) []string {
	var files []string
	if key, err := filepath.EvalSymlinks(c.settings.Key); err == nil && c.settings.Key != "" {
		files = append(files, key)
	}
	path := filepath.Join(root, config.Name)
	text, _ := os.ReadFile(path) // Then it is not sent either.
	if slices.ContainsFunc(Tokens(c.settings), func(token string) bool { return strings.Contains(string(text), token) }) {
		files = append(files, path)
	}
	return files
}

// inRepository counts a .git that is a broken link too, so that what git would ignore is never sent.
func inRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil || dir != filepath.Dir(dir) && inRepository(filepath.Dir(dir))
}

// trackable lists the files below dir that git tracks or does not ignore, also
// in submodules.
func trackable(ctx context.Context, root, dir string) ([]string, error) {
	cmd := exec.CommandContext(ctx, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	cmd.Dir = filepath.Join(root, dir)
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	paths := []string{dir}
	for name := range strings.SplitSeq(string(out), "\x00") {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(filepath.Join(root, path, ".git")); err != nil || path == dir || !workspace.IsFolder(filepath.Join(root, path)) {
			paths = append(paths, path)
			continue
		}
		nested, err := trackable(ctx, root, path)
		if err != nil {
			return nil, err
		}
		paths = append(paths, nested...)
	}
	return paths, nil
}

// filesBelow lists start and what it holds. A test that misses the rest runs here.
func filesBelow(root, start string, skipped func(name string) bool) (paths []string) {
	top := filepath.Join(root, start)
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case path == top || !skipped(entry.Name()):
			paths = append(paths, filepath.Join(start, strings.TrimPrefix(path, top)))
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
	return paths
}
