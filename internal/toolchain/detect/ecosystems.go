package detect

import (
	"path"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/gotools"
	"github.com/assay-build/assay/internal/toolchain/makefile"
	"github.com/assay-build/assay/internal/toolchain/node"
	"github.com/assay-build/assay/internal/toolchain/python"
	"github.com/assay-build/assay/internal/toolchain/rust"
)

// ecosystems ends with make, the last resort.
func ecosystems() []toolchain.Ecosystem {
	return []toolchain.Ecosystem{gotools.Ecosystem(), python.Ecosystem(), node.Ecosystem(), rust.Ecosystem(), makefile.Ecosystem()}
}

// Names lists the values of --tool, by role.
type Names struct{ Runners, Checkers, Builders []string }

// Known returns those of every ecosystem.
func Known() (n Names) {
	for _, e := range ecosystems() {
		for _, r := range e.Runners {
			n.Runners = append(n.Runners, r.Name)
		}
		for _, c := range e.Checkers {
			n.Checkers = append(n.Checkers, c.Name)
		}
		for _, b := range e.Builders {
			n.Builders = append(n.Builders, b.Name)
		}
	}
	return n
}

// IsManifest reports whether a file can say which packages are installed, in any ecosystem.
func IsManifest(file string) bool {
	names := strings.Split(file, "/")
	matches := func(pattern string) bool {
		end := names[max(len(names)-1-strings.Count(pattern, "/"), 0):]
		matched, _ := path.Match(pattern, path.Join(end...)) // The patterns are well formed.
		return matched
	}
	return slices.ContainsFunc(ecosystems(), func(e toolchain.Ecosystem) bool {
		return slices.ContainsFunc(e.Markers, matches) || slices.ContainsFunc(e.LockFiles, matches)
	})
}
