// Package gotools adapts Go's checkers and its build. Package golang runs its tests.
package gotools

import "github.com/assay-build/assay/internal/toolchain"

// Ecosystem returns Go's tools.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{Name: "go", Markers: []string{"go.mod", "go.work"}}
}
