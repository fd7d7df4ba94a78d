package listing

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// scan is one reading of all the source that a module's listing depends on.
type scan struct {
	memo *cas.Memo
	// known holds the outlines of an earlier scan.
	known outlines

	mu       sync.Mutex
	folders  map[string]folder
	outlines outlines
	// walked lists the walk's folders, and nested the modules right below them.
	walked, nested []string
	// learned says that some file had no known outline.
	learned bool
}

// folder holds the digests of the source files in one folder.
type folder struct {
	files map[string]cas.Digest
	// shape covers all in them that can change the answer of `go list`.
	shape cas.Digest
}

func newScan(memo *cas.Memo, known outlines) *scan {
	return &scan{memo: memo, known: known, folders: map[string]folder{}, outlines: make(outlines, len(known))}
}

// walk takes in the folders that the pattern ./... reaches from a module's.
func (s *scan) walk(module string, ignored []string) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var visit func(dir string)
	visit = func(dir string) {
		entries, _ := os.ReadDir(dir)
		if dir != module && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "go.mod" && !e.IsDir() }) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !strings.Contains(dir[len(module):], "/node_modules/") {
				s.nested = append(s.nested, dir)
			}
			return
		}
		for _, entry := range entries {
			if entry.IsDir() && !gocmd.SkipsFolder(entry.Name()) && (dir == module || !gocmd.HidesFolders(filepath.Base(dir))) {
				below := filepath.Join(dir, entry.Name())
				if gocmd.Ignores(ignored, module, below) {
					continue
				}
				if !group.TryGo(func() error { visit(below); return nil }) {
					visit(below)
				}
			}
		}
		s.read(dir, entries)
	}
	visit(module)
	_ = group.Wait() // No visit fails.
	slices.Sort(s.nested)
	s.walked = slices.Sorted(maps.Keys(s.folders))
}

// add takes in folders that the walk may not have reached.
func (s *scan) add(dirs []string) {
	inParallel(slices.DeleteFunc(slices.Clone(dirs), s.has), func(dir string) {
		entries, _ := os.ReadDir(dir)
		s.read(dir, entries)
	})
}

func (s *scan) has(dir string) bool {
	_, ok := s.folders[dir]
	return ok
}

func (s *scan) read(dir string, entries []fs.DirEntry) {
	f := folder{files: make(map[string]cas.Digest, len(entries))}
	parts := make([]string, 0, 2*len(entries))
	vendored, hasGo := strings.Contains(dir, "/vendor/"), false
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || gocmd.Hidden(name) || !slices.Contains(gocmd.SourceTypes, filepath.Ext(name)) {
			continue
		}
		path := filepath.Join(dir, name)
		digest, err := s.memo.File(path)
		shape, isGo := digest, strings.HasSuffix(name, ".go")
		if isGo && err == nil && (!vendored || isTestFile(name)) {
			var outline source.Outline
			digest, outline = s.outline(path, digest)
			shape = outline.Header
		}
		f.files[name], parts, hasGo = digest, append(parts, name, string(shape[:])), hasGo || isGo
	}
	if !hasGo {
		return
	}
	f.shape = cas.Join(parts...)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.folders[dir] = f
}

func isTestFile(name string) bool { return strings.HasSuffix(name, "_test.go") }

// outline returns a file's outline with the digest of the text that it is of.
func (s *scan) outline(path string, digest cas.Digest) (cas.Digest, source.Outline) {
	key := outlineKey{digest, isTestFile(path)}
	outline, known := s.known[key]
	if !known {
		src, _ := os.ReadFile(path) // An unreadable file is the go command's to report.
		key.Content, outline = cas.Sum(src), source.ReadOutline(path, src)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outlines[key], s.learned = outline, s.learned || !known
	return key.Content, outline
}

func (s *scan) hasTests() bool {
	for key := range s.outlines {
		if key.Test {
			return true
		}
	}
	return false
}

// shape covers the nested modules, the walk's folders and some added ones.
func (s *scan) shape(added []string) cas.Digest {
	parts := slices.Clone(s.nested)
	for _, dir := range slices.Concat(s.walked, added) {
		shape := s.folders[dir].shape
		parts = append(parts, dir, string(shape[:]))
	}
	return cas.Join(parts...)
}

// embeddable lists all that a package's go:embed patterns can match.
func embeddable(dir string, patterns []string) []string {
	var found []string
	tree := os.DirFS(dir)
	for _, pattern := range patterns {
		matches, _ := fs.Glob(tree, strings.TrimPrefix(pattern, "all:"))
		for _, match := range matches {
			_ = fs.WalkDir(tree, match, func(path string, entry fs.DirEntry, err error) error {
				if err == nil {
					found = append(found, entry.Type().String()+path)
				}
				return nil
			})
		}
	}
	return found
}

func inParallel[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		group.Go(func() error { do(item); return nil })
	}
	_ = group.Wait() // No call fails.
}
