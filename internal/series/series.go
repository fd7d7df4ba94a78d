// Package series remembers, between the runs of a watch, which results are its own,
// which files they depend on, and which changes its tests made themselves.
package series

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Series ties together the runs of one selection that follow a user's saves.
// In it, a result that cannot be reused, such as a failure, stands until a
// change reaches it. The zero Series has seen no run.
type Series struct {
	mu sync.Mutex
	// ran holds the results that are the series' own.
	ran map[cas.Digest]bool
	// tests holds those that --failed has selected so far.
	tests map[string]bool
	// paths holds what the latest results and builds read, besides source.
	paths map[string]bool
	// folders holds the packages' folders.
	folders map[string]bool
	// spans are when the latest run's processes could write to real files.
	spans []span
	// views are those of the run that is being planned.
	views    []*trace.View
	planning bool
}

// span is a time in which a process could write. Unless it was unobserved, it
// wrote only to the given paths.
type span struct {
	from, to   time.Time
	unobserved bool
	wrote      map[string]bool
}

// Author is who made a change, as far as is known.
type Author int

// The authors. Either is for a change while a process ran that nothing observed.
const (
	User Author = iota
	Either
	Tests
)

// NoteWrites follows the processes of a test that began at a given time. kept says that
// their writes reach the workspace at any level.
func (s *Series) NoteWrites(processes []trace.Observation, from time.Time, kept bool) {
	level := processes[0].Level
	if s == nil || level == sandbox.Namespaces && !kept {
		return
	}
	n := span{from, time.Now(), level == sandbox.None || processes[0].Unobserved != "", map[string]bool{}}
	for _, p := range processes {
		for _, a := range p.Accesses {
			if a.Ops&sandbox.Write != 0 {
				n.wrote[a.Path] = true
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spans = append(s.spans, n)
}

// Author says who last changed a path, given when the latest run began.
func (s *Series) Author(path string, began time.Time) Author {
	at, author := ChangeTime(path), User
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.spans {
		switch {
		case at.Before(began) || at.Before(n.from) || at.After(n.to.Add(stamp.Tick)):
		case n.wrote[path]:
			return Tests
		case n.unobserved:
			author = Either
		}
	}
	return author
}

// ChangeTime returns the latest moment at which a path can last have changed.
// For one that is gone, its folder tells.
func ChangeTime(path string) time.Time {
	info, err := os.Lstat(path)
	if err == nil {
		return stamp.Of(info).Latest()
	} else if path == filepath.Dir(path) {
		return time.Now()
	}
	return ChangeTime(filepath.Dir(path))
}

func resultName(key actions.Key, result actions.Result) cas.Digest {
	return cas.Join(string(key[:]), string(result.Report))
}

// Owns reports whether an answer's result is one that the series has executed.
func (s *Series) Owns(answer actions.Answer) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ran[resultName(answer.Key(), answer.Result)]
}

// Selected reports whether an earlier run of the series took a test.
func (s *Series) Selected(id string) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tests[id]
}

// NoteRun says that the series has executed the action with some key.
func (s *Series) NoteRun(key actions.Key, result actions.Result) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ran[resultName(key, result)] = true
	}
}

// Start is what a run has planned.
type Start struct {
	Level  sandbox.Level
	Groups []toolchain.Group
	// Tests holds the ids of the selected ones.
	Tests []string
	// Paths are files that it depends on besides those in its views.
	Paths []string
}

// Begin notes what a run selects and what its builds read.
func (s *Series) Begin(start Start) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ran == nil {
		s.ran, s.tests = map[cas.Digest]bool{}, map[string]bool{}
	}
	s.paths, s.folders = map[string]bool{}, map[string]bool{}
	if s.spans = nil; start.Level != sandbox.Namespaces {
		// What the tests need was built before the plan was ready.
		s.spans = []span{{to: time.Now(), unobserved: true}}
	}
	for _, g := range start.Groups {
		if code := g.Code(); code != nil {
			footprint := code.Footprint()
			maps.Copy(s.paths, footprint.Files)
			maps.Copy(s.folders, footprint.Folders)
		}
	}
	for _, id := range start.Tests {
		s.tests[id] = true
	}
	for _, view := range s.views {
		start.Paths = slices.AppendSeq(slices.Clip(start.Paths), view.Paths())
	}
	for _, path := range start.Paths {
		s.paths[path] = true
	}
	s.planning, s.views = false, nil
}

// Plan says that a run is being planned. Until it begins, the last run's paths stand.
func (s *Series) Plan() {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.planning, s.views = true, nil
	}
}

// NoteView adds the paths that a view has read. While a run is planned, that waits until it begins.
func (s *Series) NoteView(view *trace.View) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.planning {
		s.views = append(s.views, view)
		return
	}
	for path := range view.Paths() {
		s.paths[path] = true
	}
}

// Matters reports whether a change to a path is known to outdate some result or
// build. A path that does not may still be new to some test.
func (s *Series) Matters(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.paths[path] || IsSource(path)
}

// Reads reports whether some result or build is known to depend on a path.
func (s *Series) Reads(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.paths[path] || s.folders[path]
}

// InPackage reports whether a path lies at any depth in a package's folder,
// where a build may take it in.
func (s *Series) InPackage(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if s.folders[path] {
			return true
		}
	}
	return false
}

// Folders lists where the files are that the series depends on, the system's aside.
func (s *Series) Folders(root string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	dirs := maps.Clone(s.folders)
	for path := range s.paths {
		// Installed packages are many, and change with a manifest that is watched.
		if !detect.IsInstalled(path) && (workspace.Within(root, path) || !trace.IsSystem(root, path)) {
			dirs[filepath.Dir(path)] = true
			if workspace.IsFolder(path) {
				dirs[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

// IsSource reports whether a file is one that builds or plans read.
func IsSource(path string) bool { return detect.IsSource(path) || filepath.Base(path) == config.Name }
