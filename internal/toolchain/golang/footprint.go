package golang

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// Footprint is the part of the file system that a test binary is made from.
type Footprint struct {
	// Folders hold its local and vendored packages.
	Folders map[string]bool
	// Files go into it or configure its module. Some may not exist. The links on
	// the way to each, and what they lead to, are among them.
	Files map[string]bool
	// trees have go:embed patterns, which a new file below them may match.
	trees map[string][]string
	// targets are the Files that links lead to, which may lie in no package's folder.
	targets map[string]bool
}

// Footprint returns that of the package's test binary.
func (p *Package) Footprint(links Links) Footprint {
	f := Footprint{map[string]bool{}, map[string]bool{}, map[string][]string{}, map[string]bool{}}
	for _, path := range p.sources() {
		route := links.follow(path, longestChain)
		f.Files[path], f.Files[route.end] = true, true
		for _, link := range route.links {
			f.Files[link], f.targets[route.end] = true, true
		}
	}
	for _, i := range p.root.Linked {
		named := p.module.listing.Units[i].Dir
		// A go.mod that was removed on the way gave the package another module.
		for dir := named; dir != p.module.env.dir && within(p.module.env.dir, dir); dir = filepath.Dir(dir) {
			f.Files[filepath.Join(dir, "go.mod")] = true
		}
		for _, dir := range []string{named, links.follow(named, longestChain).end} {
			if f.Folders[dir] = true; p.module.listing.Watch.Embeds[named] != nil {
				f.trees[dir] = p.module.listing.Watch.Embeds[named]
			}
		}
	}
	return f
}

// Links remembers where paths lead, for the footprints of one plan.
type Links map[string]route

// route is a path without links, which may not exist, and the links on the way to it.
type route struct {
	end   string
	links []string
}

// longestChain is how many links in a row the kernel follows.
const longestChain = 40

// follow takes a clean absolute path.
func (l Links) follow(path string, hops int) route {
	if known, ok := l[path]; ok {
		return known
	}
	if filepath.Dir(path) == path || hops == 0 {
		return route{end: path}
	}
	r := l.follow(filepath.Dir(path), hops)
	r.end = filepath.Join(r.end, filepath.Base(path))
	if target, err := os.Readlink(r.end); err == nil {
		l[path] = r // A link that leads back to itself ends here.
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
	l[path] = r
	return r
}

// MayReadSource reports whether the test binary can start programs or parse Go,
// and so depend on source that it does not import.
func (p *Package) MayReadSource() bool {
	if len(p.Errors) > 0 || p.root.Spawns {
		return true
	}
	reach := p.everything()
	return reach.Unreadable || reach.Traits&(source.SeesPath|source.SeesSource) != 0
}

func (p *Package) sources() []string {
	paths := p.module.configFiles()
	for _, i := range p.root.Linked {
		paths = slices.AppendSeq(paths, maps.Keys(p.module.contents[i]().files))
	}
	return paths
}

// IsSource reports whether a file of that name can be compiled into a package,
// or configure a module.
func IsSource(path string) bool {
	name := filepath.Base(path)
	return !hidden(name) && slices.Contains(sourceTypes, filepath.Ext(name)) ||
		slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt"}, name)
}

// Touches reports whether a change to a path, or to all below it, can reach the binary.
func (f Footprint) Touches(path string) bool {
	if f.Files[path] || f.Folders[filepath.Dir(path)] && IsSource(path) || filepath.Base(path) == "go.work" {
		return true
	}
	for dir := range f.Folders {
		if within(path, dir) {
			return true
		}
	}
	for target := range f.targets {
		if within(path, target) {
			return true
		}
	}
	for dir, patterns := range f.trees {
		if within(dir, path) && slices.ContainsFunc(patterns, func(pattern string) bool { return source.MayEmbed(pattern, relative(dir, path)) }) {
			return true
		}
	}
	return false
}
