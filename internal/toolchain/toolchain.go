// Package toolchain says what an adapter for a tool is. An adapter recognises
// its projects, forms commands and reads what they print. Running, observing and
// caching them is the pipeline's job. Each ecosystem has a package below this one.
package toolchain

import (
	"context"

	"github.com/assay-build/assay/internal/event"
)

// Ecosystem is a language's tools. Of two tools with equal evidence, the earlier wins.
type Ecosystem struct {
	Name string
	// Markers are names of files. A folder that has one may be a project.
	Markers []string
	// LockFiles are patterns for the files that, besides the markers, say which
	// packages are installed. Each is matched against the end of a path.
	LockFiles []string
	// Member, if not nil, reports whether a project is a part of one that
	// encloses it, whose tools then stand for both.
	Member   func(inner, outer Project) bool
	Runners  []Runner
	Checkers []Checker
	Builders []Builder
}

// Project is a folder that tools are run in. Its paths are absolute, with links resolved.
type Project struct {
	// Root is the workspace, and Dir the project's own folder.
	Root, Dir string
	// Nested lists the folders below Dir that are projects of the same ecosystem
	// with a runner of their own. Their tests are not this project's.
	Nested []string
}

// Strength orders the kinds of evidence for a tool.
type Strength int

// The kinds, weakest first.
const (
	None Strength = iota
	Layout
	LockFile
	Configuration
)

// Evidence says why a project is taken to use a tool.
type Evidence struct {
	Strength Strength
	// File is the file or folder that shows it, from the project's folder.
	File string
}

// Tool is what every adapter has.
type Tool struct {
	// Name is the value of --tool, and Cmd what a user would type to run it.
	Name, Cmd string
	// Detect reads a few files and starts no process.
	Detect func(Project) Evidence
}

// Runner is a tool that runs tests. A project uses the one with the best evidence.
type Runner struct {
	Tool
	// Units finds the project's tests. It is called for every run, so whatever is
	// slow goes through the host. An error is an event.Diagnostic.
	Units func(context.Context, Host, Project) ([]Unit, error)
}

// Checker is a linter or type checker. A project uses every one that it has a
// configuration or lock file for, or else the one with the best evidence.
type Checker struct {
	Tool
	// Check returns the findings for a file or folder at or below the project's.
	// It may return others too, and marks as Blocking those that may hide some.
	// An error says that the tool gave no verdict.
	Check func(ctx context.Context, host Host, project Project, path string) ([]event.Diagnostic, error)
}

// Builder is a build tool. A project uses the one with the best evidence.
type Builder struct {
	Tool
	// Build returns the absolute paths of the artifacts.
	Build func(context.Context, Host, Project) ([]string, error)
}

// Host runs the steps of adapters.
type Host interface {
	// Run gives the stored outcome of a step while all that it read is unchanged,
	// and otherwise runs it. An error says that it could not be run at all.
	Run(context.Context, Step) (Outcome, error)
	// Folder returns a folder for a tool's own cache, which lasts between runs.
	// It belongs among a command's Shared folders.
	Folder(name string) (string, error)
	// Warn adds a diagnostic to the report. Its file is absolute.
	Warn(event.Diagnostic)
}
