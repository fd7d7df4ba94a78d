package pipeline

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
)

// repository covers what git can say of the workspace, for a process whose reads
// nothing observed. Objects are left out: the references and the index name them.
func (l *look) repository() graph.File {
	var (
		all   graph.File
		parts []string
	)
	files := graph.NewFiles(l.root, l.plan.memo) // A watch does not follow these.
	for _, dir := range gitFolders(l.root) {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error { // What cannot be read, git cannot read either.
			switch {
			case entry == nil || entry.Name() == "FETCH_HEAD" || strings.HasSuffix(path, ".lock"):
			case !entry.IsDir():
				file := files.File(files.Name(graph.Content, path))
				if parts = append(parts, strings.TrimPrefix(path, dir), string(file.Digest[:])); file.Since.After(all.Since) {
					all.Since = file.Since
				}
			case slices.Contains([]string{"objects", "logs", "worktrees"}, entry.Name()) && !strings.Contains(strings.TrimPrefix(path, dir), "/refs/"):
				return fs.SkipDir
			}
			return nil
		})
	}
	all.Digest = cas.Join(parts...)
	return all
}

// gitFolders returns the .git at or above a folder. For a worktree or a submodule
// it returns the folders that this leads to.
func gitFolders(dir string) []string {
	path := filepath.Join(dir, ".git")
	if target, err := filepath.EvalSymlinks(path); err != nil && dir == filepath.Dir(dir) {
		return nil
	} else if err != nil {
		return gitFolders(filepath.Dir(dir))
	} else if isFolder(target) {
		return []string{target}
	}
	follow := func(from, file string) string {
		text, _ := os.ReadFile(file) // Then it leads nowhere else.
		to := strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
		if filepath.IsAbs(to) {
			return to
		}
		return filepath.Join(from, to)
	}
	own := follow(dir, path)
	return slices.Compact([]string{own, follow(own, filepath.Join(own, "commondir"))})
}
