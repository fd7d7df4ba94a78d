// Package makefile adapts make and CMake.
package makefile

import "github.com/assay-build/assay/internal/toolchain"

// Ecosystem returns make and CMake.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{Name: "make", Markers: []string{"GNUmakefile", "makefile", "Makefile", "CMakeLists.txt"}}
}
