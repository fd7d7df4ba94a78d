// Package gocmd is the go command as assay drives it: a module's settings, the
// releases and flags that assay knows, the folders that the command passes over,
// and its errors as diagnostics. Its answers are kept as notes for later runs.
package gocmd

import (
	"path/filepath"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// KeyVersion is in every key. Raise it whenever a digest, a note or the way a
// test is run changes its meaning.
const KeyVersion = "go/8"

// Toolchain is the go command for one workspace.
type Toolchain struct {
	Root  string
	Memo  *cas.Memo
	Notes notes
	// Choice, if set, takes the place of the user's GOTOOLCHAIN.
	Choice string
}

// ToolchainVariable chooses the go command's toolchain.
const ToolchainVariable = "GOTOOLCHAIN"

// Choose returns another toolchain for the same workspace, with notes of its own.
func (t *Toolchain) Choose(name string) *Toolchain {
	return &Toolchain{Root: t.Root, Memo: t.Memo, Notes: notes{store: t.Notes.store, prefix: name + " "}, Choice: name}
}

// New reads nothing yet. root is absolute, with its links resolved.
func New(root string, s *store.Store, memo *cas.Memo) *Toolchain {
	return &Toolchain{Root: root, Memo: memo, Notes: notes{store: s}}
}

// Name spells a path for a report: from the workspace's root.
func (t *Toolchain) Name(path string) string { return filepath.ToSlash(Relative(t.Root, path)) }
