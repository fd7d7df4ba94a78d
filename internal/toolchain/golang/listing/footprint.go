package listing

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/workspace"
)

// footprint adds to a toolchain.Footprint what its Touches needs.
type footprint struct {
	toolchain.Footprint
	// trees have go:embed patterns, which a new file below them may match.
	trees map[string][]string
	// targets are the Files that links lead to, which may lie in no package's folder.
	targets map[string]bool
}

// Footprint returns that of the package's test binary. The links on the way to each
// of its files, and what they lead to, are among its Files.
func (p *Package) Footprint(links *Links) toolchain.Footprint {
	links.mu.Lock()
	defer links.mu.Unlock()
	f := footprint{toolchain.Footprint{Files: map[string]bool{}, Folders: map[string]bool{}}, map[string][]string{}, map[string]bool{}}
	for _, path := range p.Sources() {
		route := links.follow(path, longestChain)
		f.Files[path], f.Files[route.end] = true, true
		for _, link := range route.links {
			f.Files[link], f.targets[route.end] = true, true
		}
	}
	for _, i := range p.Root.Linked {
		named := p.Module.Listing.Units[i].Dir
		// A go.mod that was removed on the way gave the package another module.
		for dir := named; dir != p.Module.Env.Dir && workspace.Within(p.Module.Env.Dir, dir); dir = filepath.Dir(dir) {
			f.Files[filepath.Join(dir, "go.mod")] = true
		}
		for _, dir := range []string{named, links.follow(named, longestChain).end} {
			if f.Folders[dir] = true; p.Module.Listing.Watch.Embeds[named] != nil {
				f.trees[dir] = p.Module.Listing.Watch.Embeds[named]
			}
		}
	}
	f.Touches = f.touches
	return f.Footprint
}

// Links remembers where paths lead, for the footprints of one plan.
type Links struct {
	mu     sync.Mutex
	routes map[string]route
}

// NewLinks knows no path yet.
func NewLinks() *Links { return &Links{routes: map[string]route{}} }

// route is a path without links, which may not exist, and the links on the way to it.
type route struct {
	end   string
	links []string
}

// longestChain is how many links in a row the kernel follows.
const longestChain = 40

// follow takes a clean absolute path.
func (l *Links) follow(path string, hops int) route {
	if known, ok := l.routes[path]; ok {
		return known
	}
	if filepath.Dir(path) == path || hops == 0 {
		return route{end: path}
	}
	r := l.follow(filepath.Dir(path), hops)
	r.end = filepath.Join(r.end, filepath.Base(path))
	if target, err := os.Readlink(r.end); err == nil {
		l.routes[path] = r // A link that leads back to itself ends here.
		r = route{filepath.Dir(r.end), append(slices.Clip(r.links), r.end)}
		if filepath.IsAbs(target) {
			r.end = "/"
		}
		// Name by name, since .. after a link is the folder above its target.
		for name := range strings.SplitSeq(target, "/") {
			next := l.follow(filepath.Join(r.end, name), hops-1)
			r = route{next.end, append(r.links, next.links...)}
		}
	}
	l.routes[path] = r
	return r
}

// MayReadSource reports whether the test binary can start programs or parse Go,
// and so depend on source that it does not import.
func (p *Package) MayReadSource() bool {
	if len(p.Errors) > 0 || p.Root.Spawns {
		return true
	}
	reach := p.Everything()
	return reach.Unreadable || reach.Traits&(source.SeesPath|source.SeesSource|source.ListsFolders) != 0
}

// MayRead reports whether some tests that have never run can look at files that are not compiled in. prose says that those
// are only documents. Other modules' code is then taken to open one only if it is named, or imported for its effects.
func (p *Package) MayRead(tests []string, prose bool) bool {
	return len(p.Errors) > 0 || p.Root.Cgo != nil || !p.Module.Env.Release().Known() ||
		!prose && p.LinkedTraits()&source.OpensFiles != 0 || p.Program().MayOpenFiles(tests)
}

// Sources lists the files that go into the test binary or configure its module.
func (p *Package) Sources() []string {
	paths := p.Module.configFiles()
	for _, i := range p.Root.Linked {
		paths = slices.AppendSeq(paths, maps.Keys(p.Module.Contents[i]().Files))
	}
	return paths
}

// touches reports whether a change to a path, or to all below it, can reach the binary.
func (f footprint) touches(path string) bool {
	if f.Files[path] || f.Folders[filepath.Dir(path)] && gocmd.IsSource(path) || filepath.Base(path) == "go.work" {
		return true
	}
	for dir := range f.Folders {
		if workspace.Within(path, dir) {
			return true
		}
	}
	for target := range f.targets {
		if workspace.Within(path, target) {
			return true
		}
	}
	for dir, patterns := range f.trees {
		if workspace.Within(dir, path) && slices.ContainsFunc(patterns, func(pattern string) bool { return source.MayEmbed(pattern, gocmd.Relative(dir, path)) }) {
			return true
		}
	}
	return false
}
