package trace

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/workspace"
)

// Scope says what views are taken of.
type Scope struct {
	Root string
	Memo *cas.Memo
	// LeftOut lists files and folders that count as no part of the workspace:
	// assay's own, and the outputs of the action in question.
	LeftOut []string
	// IsCode reports whether a file is compiled source, which a trace covers by function.
	IsCode func(path string) bool
}

// View is the file system at about one moment. It reads each path once, when first asked.
type View struct {
	*graph.Files
	Scope

	data, tree, git func() graph.File
	listings        sync.Map
}

// View takes a new one.
func (s Scope) View() *View {
	v := &View{Files: graph.NewFiles(s.Root, s.Memo), Scope: s}
	v.data = sync.OnceValue(func() graph.File { return v.walk(false) })
	v.tree = sync.OnceValue(func() graph.File { return v.walk(true) })
	v.git = sync.OnceValue(v.repository)
	return v
}

// Again takes a new view of the same scope.
func (v *View) Again() *View { return v.View() }

// sum makes one node of many files.
type sum struct {
	parts []string
	all   graph.File
}

func (s *sum) add(name string, file graph.File) {
	if s.parts = append(s.parts, name, string(file.Digest[:])); file.Since.After(s.all.Since) {
		s.all.Since = file.Since
	}
}

func (s *sum) file() graph.File { return graph.File{Digest: cas.Join(s.parts...), Since: s.all.Since} }

// walk covers the workspace for a process whose reads nothing observed.
func (v *View) walk(withCode bool) graph.File {
	var all sum
	tops := []string{v.Root}
	visit := func(path string, entry fs.DirEntry, _ error) error {
		aspect := graph.Content
		switch {
		case entry == nil:
			return nil
		case entry.IsDir() && (entry.Name() == ".git" || slices.Contains(v.LeftOut, path)):
			return fs.SkipDir
		case slices.Contains(v.LeftOut, path):
			return nil
		case entry.IsDir():
			aspect = graph.Status
		case entry.Type()&fs.ModeSymlink != 0:
			// What a link leads to counts too. One to a folder above would take in too much.
			target, err := filepath.EvalSymlinks(path)
			if err == nil && !workspace.Within(target, v.Root) && !slices.ContainsFunc(tops, func(top string) bool { return workspace.Within(top, target) }) {
				tops = append(tops, target)
			}
		case !withCode && v.IsCode(strings.TrimPrefix(path, v.Root)):
			return nil
		}
		name := v.Name(aspect, path)
		all.add(name, v.File(name))
		return nil
	}
	for i := 0; i < len(tops); i++ {
		_ = filepath.WalkDir(tops[i], visit) // A folder that cannot be read shows in its own digest.
	}
	return all.file()
}

func (v *View) listingName(dir string) string { return listing + workspace.Name(v.Root, dir) }

// listing digests a folder's names and types, without those that are left out.
func (v *View) listing(name string) cas.Digest {
	if known, ok := v.listings.Load(name); ok {
		return known.(cas.Digest)
	}
	dir := filepath.Join(v.Root, name)
	v.File(v.Name(graph.Status, dir)) // A watch follows the paths that a view has read.
	entries, err := os.ReadDir(dir)
	parts := []string{strconv.FormatBool(err == nil)}
	for _, entry := range entries {
		if !slices.Contains(v.LeftOut, filepath.Join(dir, entry.Name())) {
			parts = append(parts, entry.Name(), entry.Type().String())
		}
	}
	known, _ := v.listings.LoadOrStore(name, cas.Join(parts...))
	return known.(cas.Digest)
}

// repository covers what git can say of the workspace, for a process whose reads
// nothing observed. Objects are left out: the references and the index name them.
func (v *View) repository() graph.File {
	var all sum
	files := graph.NewFiles(v.Root, v.Memo) // A watch does not follow these.
	for _, dir := range gitFolders(v.Root) {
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

// gitFolders returns the .git at or above a folder. For a worktree or a submodule
// it returns the folders that this leads to.
func gitFolders(dir string) []string {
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
