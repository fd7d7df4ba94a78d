// Package probe writes the code that makes a test binary report on itself, and reads
// those reports. They say which functions it entered, which modification times it asked
// for, and which paths and variables it used. None needs help from the kernel.
package probe

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/condition"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// These sort before the user's files. Every initialiser that calls a function
// waits for the array of hits, so it must be declared first or their order would change.
const (
	DeclarationFile = "0-assay_probe.go"
	ReporterFile    = "0-assay_probe_test.go"
)

// Generated code keeps to the syntax of Go 1.0, since it takes its module's
// language version. The race detector must not see the stores: an atomic one
// would order goroutines and hide real races.
const (
	declarationText = `package %s

import _ "unsafe"

//go:linkname _assayHits assay.hits
var _assayHits *[%d]uint8

//go:linkname _assayBegin assay.begin
var _assayBegin func()

//go:linkname _assayNote assay.note
var _assayNote func(interface{}, string, ...interface{})
` + hitText

	hitText = `
//go:norace
func _assayHit(slot uint32) {
	if _assayHits[slot] == 0 {
		_assayHits[slot] = 1
	}
}
`
)

// firstSlot is the slot of a file's first function. The others follow, so that
// a test touches few pages. Two functions that share a slot only widen a key.
func firstSlot(importPath, file string) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(importPath + " " + file)) // It cannot fail.
	return int(hash.Sum32() % functionSlots)
}

// Insert returns the text of a unit's file with a probe in each function. A probe sets one
// byte of the hits. It goes on the line of the opening brace, so no line moves.
// A test file also comes to note the values of the conditions that fail it.
func Insert(u *listing.Unit, name string, file *source.File, race bool) []byte {
	first, text := firstSlot(u.Path, name), make([]byte, 0, len(file.Src)+50*len(file.Funcs))
	done := 0
	for i, fn := range file.Funcs {
		if fn.Brace == 0 {
			continue
		}
		text, done = append(text, file.Src[done:fn.Brace]...), fn.Brace
		if slot := (first + i) % functionSlots; race {
			text = fmt.Appendf(text, "_assayHit(%d);", slot)
		} else {
			// This form adds less to the cost of inlining.
			text = fmt.Appendf(text, "if _assayHits[%[1]d]==0{_assayHits[%[1]d]=1};", slot)
		}
		if slices.ContainsFunc(file.Entries, fn.Is) {
			text = append(text, "_assayBegin();"...)
		}
	}
	if text = append(text, file.Src[done:]...); strings.HasSuffix(name, "_test.go") {
		return condition.Rewrite(name, text)
	}
	return text
}

// Declaration returns the text of the DeclarationFile of a package with probes.
func Declaration(name string) []byte { return fmt.Appendf(nil, declarationText, name, HitsSize) }
