package pipeline

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// group is one package's or one unit's share of a plan.
type group struct {
	// ID is a folder or a file from the root, such as ./cart. Path is an import path, or the ID.
	ID, Path, Tool string
	// Errors keep it from being run.
	Errors  []event.Diagnostic
	Options *golang.Options
	code
	tools
	// Just one of pkg and unit is set. A unit needs no build and no check.
	pkg  *golang.Package
	unit *toolchain.Unit

	tasks []*task
	// candidates are the tasks before --affected narrowed them.
	candidates []*task
	// check is the action that compiles and vets it.
	check actions.Answer
	// broken says that it was found not to build.
	broken bool
	// limited says that a limit of the machine broke it, and not its code.
	limited bool
}

func goGroup(pkg *golang.Package) *group {
	return &group{ID: pkg.ID, Path: pkg.Path, Tool: "go", Errors: pkg.Errors, Options: pkg.Options, code: pkg, tools: pkg, pkg: pkg}
}

// open reports whether the group's tests are known only once they have run.
func (g *group) open() bool { return g.unit != nil && !g.unit.Listed }

// test is one top-level test of a task.
type test struct {
	id, Name string
	// File is from the root.
	File string
	Line int
	// implicit says that it stands for a whole process, and shows only if that fails.
	implicit bool
	// unselected says that it only shares a file with those that were asked for.
	unselected bool
}

func (t test) listed() bool { return !t.implicit && !t.unselected }

// code is source whose functions and declarations can be in a trace.
type code interface {
	Snapshot() cas.Digest
	Code(name string) cas.Digest
	Describe(name string) (text string, weight int)
}

// noCode is that of an action whose trace has only paths.
type noCode struct{}

func (noCode) Snapshot() cas.Digest               { return cas.Digest{} }
func (noCode) Code(string) cas.Digest             { return cas.Digest{} }
func (noCode) Describe(name string) (string, int) { return name, 0 }

// tools lets a process with a private HOME use the user's toolchains.
type tools interface {
	Variables() []toolchain.Variable
	Folders() (readable, shared []string)
	// Trusted lists the folders whose files ToolchainInputs stands for.
	Trusted() []string
	ToolchainInputs() []actions.Input
}

// kit is a fixed set of tools.
type kit struct {
	variables                 []toolchain.Variable
	readable, shared, trusted []string
	inputs                    []actions.Input
}

func (k *kit) Variables() []toolchain.Variable  { return slices.Clip(k.variables) }
func (k *kit) Folders() (_, _ []string)         { return slices.Clip(k.readable), slices.Clip(k.shared) }
func (k *kit) Trusted() []string                { return k.trusted }
func (k *kit) ToolchainInputs() []actions.Input { return slices.Clip(k.inputs) }

func homeKit() *kit {
	variables, readable := toolchain.Homes()
	return &kit{variables: variables, readable: readable}
}

// generalTools are for the user's own commands. They include Go where the
// workspace's root, or the folder that the user is in, is in a module.
func (s *Session) generalTools(ctx context.Context) tools { return s.toolsAt(ctx, s.Root, s.Dir) }

// toolsAt takes Go's from the first of some folders that is in a module.
func (s *Session) toolsAt(ctx context.Context, dirs ...string) tools {
	k := homeKit()
	for _, dir := range dirs {
		module := golang.ModuleOf(dir)
		if !under(s.Root, module) {
			continue
		}
		// A command that needs a go command which is broken says so itself.
		if g, err := s.toolchain.Tools(ctx, module); err == nil {
			readable, shared := g.Folders()
			return &kit{append(k.variables, g.Variables()...), append(k.readable, readable...), shared, g.Trusted(), g.ToolchainInputs()}
		}
	}
	return k
}

// sideCommand forms a command that serves tests, and runs as they do.
func (s *Session) sideCommand(tools tools, env *environment, args []string) sandbox.Command {
	readable, shared := tools.Folders()
	return sandbox.Command{
		Args: args, Dir: s.Root, Workspace: s.Root, Env: append(env.with(nil), "PWD="+s.Root),
		Readable: append(readable, env.programs()...), Shared: shared,
	}
}

// name spells a path for a report.
func (s *Session) name(path string) string {
	if !under(s.Root, path) {
		return path
	}
	name, _ := filepath.Rel(s.Root, path) // Both are absolute.
	return name
}

// workspace is the folder that the group's tests see copy-on-write.
func (g *group) workspace(root string) string {
	if g.pkg == nil {
		return root
	}
	return g.pkg.Workspace()
}
