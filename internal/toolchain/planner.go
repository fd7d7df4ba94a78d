package toolchain

import (
	"context"

	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
)

// Planner finds the tests of a compiled language in one workspace, without running
// anything of the user's. It keeps what it has read, so a later plan costs little.
type Planner interface {
	// ParseTarget reads the forms of a target that only this language has. Paths start at dir.
	ParseTarget(dir, text string) (Target, bool)
	// Plan returns the groups that the targets take in, sorted by folder.
	Plan(context.Context, Request) (Found, error)
	// Tools reports false if a folder is in none of the language's projects, or its toolchain is broken.
	Tools(ctx context.Context, dir string) (environ.Tools, bool)
	// Describe names the toolchain that a folder gets.
	Describe(ctx context.Context, dir string) (string, error)
	// Save stores what planning has learnt. With nothing new it writes nothing.
	Save() error
}

// Request says what to plan. Its flags are checked even if it has no target.
type Request struct {
	// Dir is the folder that the user is in.
	Dir     string
	Targets []Target
	Flags   []Flag
	// Fresh asks the language's own tools again, whatever was kept of their answers.
	Fresh bool
}

// Found is the answer to a Request.
type Found struct {
	Groups  []Group
	Notices []event.Diagnostic
	// NoProject is the error for a target in none of the language's projects. It counts
	// only if no other tool has a project there.
	NoProject error
}
