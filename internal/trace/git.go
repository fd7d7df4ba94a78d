package trace

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/workspace"
)

// staged covers the workspace's git index without the times and inodes, which differ in every clone.
func (v *View) staged() graph.File {
	file := graph.NewFiles(v.Root, v.Memo).File(string(graph.Content) + " .git/index") // A watch does not follow it.
	cmd := exec.Command("git", "-c", "core.fsmonitor=false", "--git-dir=.git", "ls-files", "--stage", "--resolve-undo", "-v", "-z")
	cmd.Dir, cmd.Env = v.Root, []string{"GIT_CONFIG_NOSYSTEM=1"}
	if entries, err := cmd.Output(); err == nil {
		file.Digest = cas.Sum(entries)
	}
	return file
}

// repository covers what git can say of the workspace, for a process whose reads
// nothing observed. Objects are left out: the references and the index name them.
func (v *View) repository() graph.File {
	var all sum
	files := graph.NewFiles(v.Root, v.Memo) // A watch does not follow these.
	for _, dir := range GitFolders(v.Root) {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error { // What cannot be read, git cannot read either.
			switch name := strings.TrimPrefix(path, dir); {
			case entry == nil || entry.Name() == "FETCH_HEAD" || strings.HasSuffix(path, ".lock"):
			case !entry.IsDir():
				all.add(name, files.File(files.Name(graph.Content, path)))
			case slices.Contains([]string{"objects", "logs", "worktrees"}, entry.Name()) && !strings.Contains(name, "/refs/"):
				return fs.SkipDir
			}
			return nil
		})
	}
	return all.file()
}

// GitFolders returns the .git at or above a folder. For a worktree or a submodule
// it returns the folders that this leads to.
func GitFolders(dir string) []string {
	if dir = workspace.FindUp(dir, ".git"); dir == "" {
		return nil
	}
	path := filepath.Join(dir, ".git")
	if target, _ := filepath.EvalSymlinks(path); workspace.IsFolder(target) {
		return []string{target}
	}
	follow := func(from, file string) string {
		text, _ := os.ReadFile(file) // Then it leads nowhere else.
		to := strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
		return workspace.Path(from, cmp.Or(to, "."))
	}
	own := follow(dir, path)
	return slices.Compact([]string{own, follow(own, filepath.Join(own, "commondir"))})
}
