package trace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/stamp"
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

	data, tree, names, git, index func() graph.File
	libraries                     func() map[string][]string
	listings                      sync.Map
}

// View takes a new one.
func (s Scope) View() *View {
	v := &View{Files: graph.NewFiles(s.Root, s.Memo), Scope: s}
	v.data = sync.OnceValue(func() graph.File { return v.walk(false) })
	v.tree = sync.OnceValue(func() graph.File { return v.walk(true) })
	v.names, v.git, v.index = sync.OnceValue(v.shape), sync.OnceValue(v.repository), sync.OnceValue(v.staged)
	v.libraries = sync.OnceValue(func() map[string][]string { return readLoaderCache(loaderCache) })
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

// shape covers what a process can learn of the workspace without opening a file or asking for its status.
func (v *View) shape() graph.File {
	var all sum
	_ = filepath.WalkDir(v.Root, func(path string, entry fs.DirEntry, _ error) error { // What cannot be listed shows in its permissions.
		skipped := entry == nil || stamp.IsIncidental(entry.Name()) || slices.Contains(v.LeftOut, path)
		if skipped && entry != nil && entry.IsDir() {
			return fs.SkipDir
		} else if skipped || entry.Type().IsRegular() && v.IsCode(strings.TrimPrefix(path, v.Root)) {
			return nil
		}
		name := v.Name(graph.Status, path)
		file := v.File(name)
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			file.Digest = cas.Join(info.Mode().String()) // without its size
		}
		all.add(name, file)
		return nil
	})
	return all.file()
}

// aboveName names a path outside the workspace by the way down from the nearest folder that holds both.
func aboveName(root, path string) string {
	for !workspace.Within(root, path) {
		root = filepath.Dir(root)
	}
	return above + strings.TrimPrefix(path[len(root):], "/")
}

// above is zero if a relative path leads to nothing from every folder above the workspace.
// Then a search upwards, or a path that starts with "..", fails wherever the checkout is.
func (v *View) above(path string) graph.File {
	var all sum
	for dir := v.Root; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		name := v.Name(graph.Status, filepath.Join(dir, path))
		if file := v.File(name); file.Digest != (cas.Digest{}) {
			all.add(v.Root+" "+name, file)
		}
	}
	if all.parts == nil {
		return graph.File{}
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
