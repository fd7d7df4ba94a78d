// Package listing knows a workspace's Go modules and packages: which there are, what
// each test binary links, and the digests of all that. It asks `go list` only when
// a scan of the files shows that the answer may have changed.
package listing

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/matching"
)

// Lister lists the packages of one workspace. It keeps what it has read, so a later
// plan costs only a scan of the files.
type Lister struct {
	toolchain *gocmd.Toolchain
	records   sync.Map // note name to *record
	parsed    sync.Map // path to *parsedFile
}

// NewLister reads nothing yet.
func NewLister(t *gocmd.Toolchain) *Lister { return &Lister{toolchain: t} }

// Packages returns those that the targets take in, sorted by folder. While nothing
// that the go command would read has changed, it starts no process.
func (l *Lister) Packages(ctx context.Context, request toolchain.Request) ([]*Package, toolchain.Found, error) {
	var (
		found   toolchain.Found
		targets []matching.Target
		pending []string
	)
	for _, given := range request.Targets {
		target, err := matching.Expand(ctx, l.toolchain, given, request)
		if err != nil {
			return nil, found, err
		}
		dirs, err := target.OutermostModules(l.toolchain.Root, request.Dir)
		if d, ok := errors.AsType[event.Diagnostic](err); ok && d.Code == event.NoModule {
			found.NoProject = err
		} else if err != nil {
			return nil, found, err
		}
		targets, pending = append(targets, target), append(pending, dirs...)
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
			listed, nested, err := l.listModule(ctx, dir, targets, request)
			mu.Lock()
			defer mu.Unlock()
			seen[dir], failures[dir] = true, err
			packages, pending = append(packages, listed...), append(pending, nested...)
		})
		for _, dir := range round {
			if failures[dir] != nil {
				return nil, found, failures[dir]
			}
		}
	}
	for _, target := range targets {
		if target.Paths != nil && !slices.ContainsFunc(packages, func(p *Package) bool { return target.Holds(p.Dir, p.Path) }) {
			return nil, found, target.Unmatched()
		}
		if warning, ok := target.LeftOut(); ok {
			found.Notices = append(found.Notices, warning)
		}
	}
	slices.SortFunc(packages, func(a, b *Package) int { return strings.Compare(a.Dir, b.Dir) })
	return packages, found, nil
}

// listModule also returns the modules below this one that a target enters.
func (l *Lister) listModule(ctx context.Context, dir string, all []matching.Target, request toolchain.Request) (packages []*Package, nested []string, err error) {
	named := slices.ContainsFunc(all, func(target matching.Target) bool { return target.StartsIn(dir) })
	m, err := l.openModule(ctx, dir, request)
	if err != nil {
		return nil, nil, err
	}
	targets := slices.DeleteFunc(slices.Clone(all), func(target matching.Target) bool { return !target.Enters(dir, m.Env.InWork()) })
	patterns, err := matching.PatternsFor(dir, targets, true)
	if err != nil {
		return nil, nil, err
	}
	load := m.prepareListing(ctx, patterns)
	for _, below := range m.scan.nested {
		inWork := m.Env.InWork() && !gocmd.LeftOutOf(m.Env.Work, below)
		if slices.ContainsFunc(all, func(target matching.Target) bool { return target.Enters(below, inWork) }) {
			nested = append(nested, below)
		}
	}
	// A module of tools or samples need not build for the tests to run.
	if !named && !m.scan.hasTests() && !m.Env.InWork() {
		return nil, nested, nil
	}
	if err = load(); err == nil {
		err = m.completeListing(ctx, targets)
	}
	if err != nil {
		if d, ok := errors.AsType[event.Diagnostic](err); ok && !named && d.Help == "" {
			err = d.WithHelp("to leave out the nested module " + gocmd.Relative(l.toolchain.Root, dir) + ", name a pattern such as ./...")
		}
		return nil, nil, err
	}
	for i := range m.Listing.Roots {
		p := m.newPackage(&m.Listing.Roots[i])
		if slices.ContainsFunc(targets, func(target matching.Target) bool {
			// A wildcard passes over a package that build constraints leave empty.
			return target.Holds(p.Dir, p.Path) && (!p.Root.Excluded || slices.Contains(target.NamedIn(dir), p.Dir))
		}) {
			p.readTests()
			packages = append(packages, p)
		}
	}
	return packages, nested, nil
}
