package python

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
)

// topLevel names all of a module but the bodies of its functions, as in assay_outline.py.
const topLevel = "(top level)"

// source is a project's modules as they were when it was first asked about them. It
// implements toolchain.Functions. Python itself digests the functions, so a module that it
// would refuse or warn about has none.
type source struct {
	project toolchain.Project
	view    *trace.View
	// folder holds the outlines. compiler is the Python that makes them.
	folder, compiler string
	// outlineAll makes those of some files.
	outlineAll func(paths []string)

	once     sync.Once
	files    map[string]graph.File
	snapshot cas.Digest

	mu       sync.Mutex
	outlines map[string]*outline
	// outlined holds the folders that outlineAll has been tried on.
	outlined map[string]bool
	// lineReaders says of each file whether it matches seesLines.
	lineReaders sync.Map
}

// outline holds the digests of a module's functions, and last that of its top level.
type outline struct {
	// name is that of its file, which only one content has.
	name    string
	parts   []string
	digests map[string]cas.Digest
}

func (s *source) scan() {
	s.files, s.outlines, s.outlined = map[string]graph.File{}, map[string]*outline{}, map[string]bool{}
	parts := []string{s.compiler}
	_ = filepath.WalkDir(s.project.Dir, func(path string, entry fs.DirEntry, _ error) error { // What it misses is keyed by file.
		switch {
		case entry == nil || path == s.project.Dir:
		case entry.IsDir() && holdsNoSource(path):
			return fs.SkipDir
		case entry.Type().IsRegular() && filepath.Ext(path) == ".py":
			name := s.view.Name(graph.Content, path)
			file := s.view.File(name)
			s.files[path], parts = file, append(parts, name, string(file.Digest[:]))
		}
		return nil
	})
	s.snapshot = cas.Join(parts...)
}

func holdsNoSource(dir string) bool {
	name := filepath.Base(dir)
	return name[0] == '.' || slices.Contains([]string{"__pycache__", "node_modules", "site-packages", "target"}, name) ||
		adapter.Exists(dir, "pyvenv.cfg") || adapter.Exists(dir, "conda-meta")
}

func (s *source) Snapshot() cas.Digest {
	s.once.Do(s.scan)
	return s.snapshot
}

func (s *source) Code(name string) cas.Digest {
	file, part := toolchain.SplitCode(name)
	if o := s.outline(workspace.Path(s.project.Root, file), true); o != nil {
		return o.digests[part]
	}
	return cas.Digest{}
}

func (s *source) Describe(name string) (string, int) {
	file, part := toolchain.SplitCode(name)
	if part == topLevel {
		return file, 0
	}
	return strings.TrimRight(part, "'") + " in " + file, 1
}

// outline returns nil if a file has none, or is no longer as in the snapshot. mayMake lets it start Python.
func (s *source) outline(path string, mayMake bool) *outline {
	s.once.Do(s.scan)
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.files[path]; !known {
		return nil
	} else if o, ok := s.outlines[path]; ok && (o != nil || mayMake) {
		return o
	}
	name, dir := s.outlineName(path), filepath.Dir(path)
	if name != "" && mayMake && !s.outlined[dir] && !adapter.Exists(s.folder, name) {
		// Where one is missing its neighbours often are, as after a checkout.
		s.outlined[dir] = true
		s.outlineAll(slices.DeleteFunc(slices.Sorted(maps.Keys(s.files)), func(other string) bool {
			return filepath.Dir(other) != dir || adapter.Exists(s.folder, s.outlineName(other))
		}))
	}
	o := s.load(name)
	if o != nil || mayMake {
		s.outlines[path] = o
	}
	return o
}

// outlineName is "" for a file that has changed since the snapshot.
func (s *source) outlineName(path string) string {
	data, err := os.ReadFile(path)
	now, then := s.view.Again().File(s.view.Name(graph.Content, path)), s.files[path]
	if err != nil || now.Digest != then.Digest || !now.Since.Equal(then.Since) {
		return ""
	}
	sum := sha256.Sum256(append([]byte(s.compiler), data...))
	return hex.EncodeToString(sum[:]) + ".json"
}

func (s *source) load(name string) *outline {
	var rows [][2]string
	if json.Unmarshal([]byte(adapter.Text(s.folder, name)), &rows) != nil || len(rows) == 0 {
		return nil
	}
	o := &outline{name: name, digests: map[string]cas.Digest{}}
	for _, row := range rows {
		o.parts, o.digests[row[0]] = append(o.parts, row[0]), cas.Join(row[1])
	}
	return o
}
