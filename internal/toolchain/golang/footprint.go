package golang

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// Footprint is the part of the file system that a test binary is made from.
type Footprint struct {
	// Folders hold its local and vendored packages.
	Folders map[string]bool
	// Files go into it or configure its module. Some may not exist.
	Files map[string]bool
	// trees have go:embed patterns, which a new file below them may match.
	trees map[string][]string
}

// Footprint returns that of the package's test binary.
func (p *Package) Footprint() Footprint {
	f := Footprint{map[string]bool{}, map[string]bool{}, map[string][]string{}}
	for _, path := range p.sources() {
		f.Files[path] = true
	}
	for _, i := range p.root.Linked {
		dir := p.module.listing.Units[i].Dir
		if f.Folders[dir] = true; p.module.listing.Watch.Embeds[dir] != nil {
			f.trees[dir] = p.module.listing.Watch.Embeds[dir]
		}
	}
	return f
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
	for dir, patterns := range f.trees {
		if within(dir, path) && slices.ContainsFunc(patterns, func(pattern string) bool { return source.MayEmbed(pattern, relative(dir, path)) }) {
			return true
		}
	}
	return false
}
