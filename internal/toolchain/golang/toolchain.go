// Package golang is the Go toolchain: it finds a workspace's tests, builds them
// through the go command with probes added, forms the command for each test and
// reads what the test did. The user's files are never touched.
package golang

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
)

// keyVersion is in every key. Raise it whenever a digest, a note or the way a
// test is run changes its meaning.
const keyVersion = "go/6"

// Toolchain plans the tests of one workspace. It keeps what it has read, so a
// later plan costs only a look at the files.
type Toolchain struct {
	root    string
	memo    *cas.Memo
	notes   notes
	records sync.Map // note name to *record
	parsed  sync.Map // path to *parsedFile
	exports sync.Map // module folder to *exports
}

// New reads nothing yet. root is absolute, with its links resolved.
func New(root string, s *store.Store, memo *cas.Memo) *Toolchain {
	return &Toolchain{root: root, memo: memo, notes: notes{store: s}}
}

// Request says what to plan.
type Request struct {
	// Dir is the folder that patterns in Flags start from.
	Dir     string
	Targets []Target
	Flags   []Flag
	// Fresh asks the go command for its listing again, even if the kept one holds.
	Fresh bool
	// NoModule, if not nil, gets the error of a target that is in no module, and planning goes on.
	NoModule *error
	// Warn, if not nil, is told where a target takes in less than it does for `go test`.
	Warn func(event.Diagnostic)
}

// Plan returns the packages that the targets take in, sorted by folder. While
// nothing that the go command would read has changed, it starts no process.
func (t *Toolchain) Plan(ctx context.Context, request Request) ([]*Package, error) {
	var pending []string
	request.Targets = slices.Clone(request.Targets)
	for i := range request.Targets {
		target := &request.Targets[i]
		if err := t.expand(ctx, target, request); err != nil {
			return nil, err
		}
		dirs, err := t.modulesOf(*target, request.Dir)
		if d, ok := errors.AsType[event.Diagnostic](err); ok && d.Code == event.NoModule && request.NoModule != nil {
			*request.NoModule = err
		} else if err != nil {
			return nil, err
		}
		pending = append(pending, dirs...)
	}
	var (
		packages []*Package
		mu       sync.Mutex
		seen     = map[string]bool{}
	)
	for len(pending) > 0 {
		slices.Sort(pending)
		round := slices.DeleteFunc(slices.Compact(pending), func(dir string) bool { return seen[dir] })
		pending = nil
		failures := map[string]error{}
		inParallel(round, func(dir string) {
			found, nested, err := t.planModule(ctx, dir, request)
			mu.Lock()
			defer mu.Unlock()
			seen[dir], failures[dir] = true, err
			packages, pending = append(packages, found...), append(pending, nested...)
		})
		for _, dir := range round {
			if failures[dir] != nil {
				return nil, failures[dir]
			}
		}
	}
	for _, target := range request.Targets {
		if target.imports != nil && !slices.ContainsFunc(packages, target.holds) {
			return nil, target.missing()
		}
		if warning, ok := target.leftOut(); ok && request.Warn != nil {
			request.Warn(warning)
		}
	}
	slices.SortFunc(packages, func(a, b *Package) int { return strings.Compare(a.Dir, b.Dir) })
	return packages, nil
}

// modulesOf returns the outermost modules that a target enters.
func (t *Toolchain) modulesOf(target Target, from string) (dirs []string, err error) {
	if target.imports != nil {
		for _, m := range target.modules {
			dirs = append(dirs, m.dir)
		}
		return dirs, nil
	}
	own := ModuleOf(target.dir)
	if used, _ := usedBy(workFile(from)); !within(t.root, target.dir) && !slices.Contains(used, own) {
		return nil, event.Errorf(event.UsageInvalid, "%s is outside the workspace at %s", target.Text, t.root).
			WithHelp("name its project with -C DIR")
	}
	if own != "" {
		return []string{own}, nil
	}
	if below := modulesBelow(target.dir); target.below && below != nil {
		return below, nil
	}
	return nil, event.Errorf(event.NoModule, "there is no go.mod in, above or below %s, and no other project with tests", target.dir).
		WithHelp("run assay in a project, or name one with -C DIR; `assay detect` shows what it finds")
}

// planModule also returns the modules below this one that a target enters.
func (t *Toolchain) planModule(ctx context.Context, dir string, request Request) (packages []*Package, nested []string, err error) {
	named := slices.ContainsFunc(request.Targets, func(target Target) bool { return target.startsIn(dir) })
	m, err := t.openModule(ctx, dir, request)
	if err != nil {
		return nil, nil, err
	}
	targets := slices.DeleteFunc(slices.Clone(request.Targets), func(target Target) bool { return !target.enters(dir, m.env.inWork()) })
	patterns, err := patternsFor(dir, targets, true)
	if err != nil {
		return nil, nil, err
	}
	load := m.prepareListing(ctx, patterns)
	for _, below := range m.survey.nested {
		inWork := m.env.inWork() && !leftOutOf(m.env.work, below)
		if slices.ContainsFunc(request.Targets, func(target Target) bool { return target.enters(below, inWork) }) {
			nested = append(nested, below)
		}
	}
	// A module of tools or samples need not build for the tests to run.
	if !named && !m.survey.hasTests() && !m.env.inWork() {
		return nil, nested, nil
	}
	if err = load(); err == nil {
		err = m.completeListing(ctx, targets)
	}
	if err != nil {
		if d, ok := errors.AsType[event.Diagnostic](err); ok && !named && d.Help == "" {
			err = d.WithHelp("to leave out the nested module " + relative(t.root, dir) + ", name a pattern such as ./...")
		}
		return nil, nil, err
	}
	for i := range m.listing.Roots {
		p := m.newPackage(&m.listing.Roots[i])
		if slices.ContainsFunc(targets, func(target Target) bool {
			// A wildcard passes over a package that build constraints leave empty.
			return target.holds(p) && (!p.root.Excluded || slices.Contains(target.namedIn(dir), p.Dir))
		}) {
			p.readTests()
			packages = append(packages, p)
		}
	}
	return packages, nested, nil
}

// name spells a path for a report: from the workspace's root.
func (t *Toolchain) name(path string) string { return filepath.ToSlash(relative(t.root, path)) }
