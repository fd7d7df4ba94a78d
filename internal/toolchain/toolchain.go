// Package toolchain says what an adapter for a tool is. An adapter recognises
// its projects, forms commands and reads what they print. Running, observing and
// caching them is the engine's job. Each ecosystem has a package below this one.
package toolchain

import (
	"context"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/trace"
)

// Ecosystem is a language's tools. Of two tools with equal clues, the earlier wins.
type Ecosystem struct {
	Name string
	// Markers are names of files. A folder that has one may be a project.
	Markers []string
	// LockFiles are patterns for the files that, besides the markers, say which
	// packages are installed. Each is matched against the end of a path.
	LockFiles []string
	// Module names the file that makes a folder one of its projects wherever that lies, and
	// WorkFile the one that joins several. Where neither a repository nor those show the
	// workspace's root, the outermost folder with one of Manifests does.
	Module, WorkFile string
	Manifests        []string
	// Foreign lists the names of folders with other people's code or with products, and
	// ForeignMarks the files that show such a folder. No project is looked for there.
	Foreign, ForeignMarks []string
	// Installed lists the parts of a path that show an installed package, such as /node_modules/.
	Installed []string
	// Homes are where its version managers keep toolchains: a variable, and the folder in the
	// user's home that it defaults to. Choices are the variables that pick one of those.
	Homes   map[string]string
	Choices []string
	// VariableUse matches how its source asks for a variable, whose name is NAME in the pattern.
	VariableUse string
	// IsSource, if not nil, reports whether its Planner reads files of that name.
	// IsCode reports whether a file, spelt from the root, is covered by a group's Code.
	IsSource, IsCode func(path string) bool
	// Member, if not nil, reports whether a project is a part of one that
	// encloses it, whose tools then stand for both.
	Member func(inner, outer Project) bool
	// Planner, if not nil, finds its tests in place of the Units of its runner, and gives them keys by function.
	Planner  func(root string, s *store.Store, memo *cas.Memo) Planner
	Runners  []Runner
	Checkers []Checker
	Builders []Builder
	// Omissions, if not nil, says what the project's own test command would do besides
	// the work of some runners. It reads a few files and starts no process.
	Omissions func(p Project, running []string) []Omission
}

// Project is a folder that tools are run in. Its paths are absolute, with links resolved.
type Project struct {
	// Root is the workspace, and Dir the project's own folder.
	Root, Dir string
	// Nested lists the folders below Dir that are projects of the same ecosystem
	// with a runner of their own. Their tests are not this project's.
	Nested []string
	// Suites are the other ways in which assay.toml starts runners. Suite is the one
	// whose tests are wanted, and is zero for the project's usual tests.
	Suites []Invocation
	Suite  Invocation
	// Args are the user's own. Each Unit.Command gets them too.
	Args []string
}

// Invocation is a suite's own way to start a project's runner.
type Invocation struct {
	// Name is the suite's.
	Name string
	// Script is a script of the project's manifest to follow in place of its usual one, or "".
	Script string
	Args   []string
	// Within, if not "", is the absolute path to search in place of the usual ones.
	Within string
}

// Strength orders the kinds of clue for a tool.
type Strength int

// The kinds, weakest first.
const (
	None Strength = iota
	Layout
	LockFile
	Configuration
)

// Clue says why a project is taken to use a tool.
type Clue struct {
	Strength Strength
	// File is the file or folder that shows it, from the project's folder.
	File string
}

// Tool is what every adapter has.
type Tool struct {
	// Name is the value of --tool, and Cmd what a user would type to run it.
	Name, Cmd string
	// Detect reads a few files and starts no process.
	Detect func(Project) Clue
}

// Runner is a tool that runs tests. A project uses the one with the strongest clue.
type Runner struct {
	Tool
	// Units finds the project's tests. It is called for every run, so whatever is
	// slow goes through the Steps. An error is an event.Diagnostic.
	Units func(context.Context, Steps, Project) ([]Unit, error)
	// Follows, if not nil, reports whether a script of the project's manifest starts it.
	Follows func(p Project, script string) bool
}

// Checker is a linter or type checker. A project uses every one that it has a
// configuration or lock file for, or else the one with the strongest clue.
type Checker struct {
	Tool
	// Check returns the findings for a file or folder at or below the project's.
	// It may return others too, and marks as Blocking those that may hide some.
	// An error says that the tool gave no verdict.
	Check func(ctx context.Context, steps Steps, project Project, path string) ([]event.Diagnostic, error)
}

// Builder is a build tool. A project uses the one with the strongest clue.
type Builder struct {
	Tool
	// Build returns the absolute paths of the artifacts.
	Build func(context.Context, Steps, Project) ([]string, error)
}

// Steps runs the steps of adapters.
type Steps interface {
	// Run gives the stored outcome of a step while all that it read is unchanged,
	// and otherwise runs it. An error says that it could not be run at all.
	Run(context.Context, Step) (Outcome, error)
	// Folder returns a folder for a tool's own cache, which lasts between runs.
	// It belongs among a command's Shared folders.
	Folder(name string) (string, error)
	// View returns a new view of the files. A watch follows what is read through it.
	View() *trace.View
	// Warn adds a diagnostic to the report. Its file is absolute.
	Warn(event.Diagnostic)
}
