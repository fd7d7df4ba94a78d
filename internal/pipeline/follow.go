package pipeline

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain/golang"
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

// noteWrites follows an execution that began at a given time. kept says that
// its writes reach the workspace at any level.
func (s *Series) noteWrites(x *execution, from time.Time, kept bool) {
	if s == nil || x.task.level == sandbox.Namespaces && !kept {
		return
	}
	n := span{from, time.Now(), x.task.level == sandbox.None || x.outcome.Unobserved != "", map[string]bool{}}
	accesses := slices.Clip(x.outcome.Accesses)
	for _, service := range x.served {
		accesses = append(accesses, service.Outcome.Accesses...)
	}
	for _, a := range accesses {
		if a.Ops&sandbox.Write != 0 {
			n.wrote[a.Path] = true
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

func resultName(t *task, result actions.Result) cas.Digest {
	key := t.action.Key()
	return cas.Join(string(key[:]), string(result.Report))
}

// owns reports whether the result that holds for a task is the series' own.
func (s *Series) owns(t *task) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ran[resultName(t, t.answer.Result)]
}

func (s *Series) selected(id string) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tests[id]
}

// noteRun says that the series has executed a task.
func (s *Series) noteRun(t *task, result actions.Result) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ran[resultName(t, result)] = true
	}
}

// begin notes what a plan selects and what its builds read.
func (s *Series) begin(p *plan) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ran == nil {
		s.ran, s.tests = map[cas.Digest]bool{}, map[string]bool{}
	}
	s.paths, s.folders = map[string]bool{}, map[string]bool{}
	if s.spans = nil; p.level != sandbox.Namespaces {
		// What the tests need was built before the plan was ready.
		s.spans = []span{{to: time.Now(), unobserved: true}}
	}
	links := golang.Links{}
	for _, g := range p.groups {
		if g.pkg != nil {
			footprint := g.pkg.Footprint(links)
			maps.Copy(s.paths, footprint.Files)
			maps.Copy(s.folders, footprint.Folders)
		}
		for _, t := range g.tasks {
			for _, test := range t.tests {
				s.tests[test.id] = s.tests[test.id] || test.listed() || !g.open()
			}
		}
	}
	for _, l := range append(p.host.looks, p.look) {
		for path := range l.Paths() {
			s.paths[path] = true
		}
	}
	for _, path := range p.database.Inputs() {
		s.paths[path] = true
	}
}

// noteLook adds the paths that new traces name.
func (s *Series) noteLook(l *look) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for path := range l.Paths() {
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
		if installed := strings.Contains(path, "/node_modules/") || strings.Contains(path, "/lib/python"); !installed && (under(root, path) || !isSystem(root, path)) {
			dirs[filepath.Dir(path)] = true
			if info, err := os.Lstat(path); err == nil && info.IsDir() {
				dirs[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

// Vet completes an Early run: it compiles and vets the selection's packages, and
// returns their errors. If there are none, it readies the next Early run.
func (s *Session) Vet(ctx context.Context, request Request) []event.Diagnostic {
	request.Early, request.vetOnly, request.Series = false, true, nil
	summary := s.Test(ctx, request, func(event.Event) {})
	return slices.DeleteFunc(summary.Diagnostics, func(d event.Diagnostic) bool { return d.Severity != event.Error })
}

// OwnFolders lists the folders that the session itself writes to.
func (s *Session) OwnFolders() []string { return []string{s.store.Dir(), s.scratch.dir} }

// LetsTestsWrite reports whether some test's writes may reach the workspace.
func (s *Session) LetsTestsWrite() bool {
	box, err := s.sandbox()
	s.mu.Lock()
	defer s.mu.Unlock()
	return err != nil || box.Level() != sandbox.Namespaces || len(s.sandboxes) > 1
}

// IsSource reports whether a file is one that builds or plans read.
func IsSource(path string) bool { return golang.IsSource(path) || filepath.Base(path) == config.Name }
