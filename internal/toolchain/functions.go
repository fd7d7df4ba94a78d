package toolchain

import (
	"strings"

	"github.com/assay-build/assay/internal/trace"
)

// Functions is the source of units that traces cover function by function. The name of
// each piece of its code comes from JoinCode.
type Functions interface {
	trace.Source
	// Trace takes out of the evidence's accesses the files that it can cover by function, and adds their Code.
	Trace(Outcome, *Evidence)
}

const codeSeparator = "\x00"

// JoinCode names a part of a file that is spelt from the root.
func JoinCode(file, part string) string { return file + codeSeparator + part }

// SplitCode undoes JoinCode.
func SplitCode(name string) (file, part string) {
	file, part, _ = strings.Cut(name, codeSeparator)
	return file, part
}

// Only narrows an open unit's process to the test at a line of its file, or to some tests by their whole names.
type Only struct {
	Line  int
	Names []string
}
