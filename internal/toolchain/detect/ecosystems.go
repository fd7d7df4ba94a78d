package detect

import (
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

// Names lists the values of --tool, by role, and the files that can mark a project.
type Names struct{ Runners, Checkers, Builders, Markers []string }

// Known returns those of every ecosystem.
func Known() (n Names) {
	for _, e := range ecosystems() {
		n.Markers = append(n.Markers, e.Markers...)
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
