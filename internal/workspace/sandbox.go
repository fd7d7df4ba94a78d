package workspace

import (
	"context"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/sandbox"
)

// Isolation is the value of --sandbox.
type Isolation string

// Auto takes the best level there is, and Strict refuses any but the highest.
const (
	Auto   Isolation = "auto"
	Strict Isolation = "strict"
	Off    Isolation = "off"
)

const sandboxHelp = "see `assay doctor`, or use --sandbox off"

// umask reaches every process. Reading it means setting it, so that is done before anything else runs.
var umask = func() int {
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	return mask
}()

// Conditions is the part of every key that says how a process is started.
func Conditions(level sandbox.Level) []actions.Input {
	return []actions.Input{{Name: "the sandbox level", Digest: cas.Join(string(level))}, {Name: "the umask", Digest: cas.Join(strconv.Itoa(umask))}}
}

func (w *Workspace) highest() sandbox.Level {
	if w.Isolation == Off {
		return sandbox.None
	}
	return sandbox.Namespaces
}

// LikelyLevel is the main sandbox's level if that is known, and else the best it can be.
func (w *Workspace) LikelyLevel() sandbox.Level {
	if box := w.opened.Load(); box != nil {
		return box.Level()
	}
	return w.highest()
}

// open opens the best sandbox up to a level, once.
func (w *Workspace) open(level sandbox.Level) (*sandbox.Sandbox, error) {
	w.mu.Lock()
	if w.sandboxes[level] == nil {
		w.sandboxes[level] = sync.OnceValues(func() (*sandbox.Sandbox, error) {
			dir, err := os.MkdirTemp(w.Scratch, "sandbox")
			var box *sandbox.Sandbox
			if err == nil {
				box, err = sandbox.Open(level, dir)
			}
			if err != nil {
				return nil, event.Errorf(event.SandboxBroken, "cannot start the sandbox: %v", err).WithHelp(sandboxHelp)
			}
			if level == w.highest() {
				w.opened.Store(box)
			}
			return box, nil
		})
	}
	open := w.sandboxes[level]
	w.mu.Unlock()
	return open()
}

// Sandbox returns the main one: that of whatever no rule takes out of it.
func (w *Workspace) Sandbox() (*sandbox.Sandbox, error) {
	box, err := w.open(w.highest())
	if err == nil && w.Isolation == Strict && box.Level() != sandbox.Namespaces {
		return nil, event.Errorf(event.SandboxBroken, "--sandbox strict needs namespaces, and this machine gives level %s", box.Level()).WithHelp(box.Reason())
	}
	return box, err
}

// Executor runs actions on this machine, in the main sandbox or in none.
func (w *Workspace) Executor(sandboxed bool) (e local.Executor, err error) {
	if e.Workspace, e.Scratch = w.Root, w.Scratch; sandboxed {
		e.Sandbox, err = w.Sandbox()
	} else {
		e.Sandbox, err = w.open(sandbox.None)
	}
	return e, err
}

// Execute runs an action that errors call name. An error says that the sandbox broke,
// that a limit of the machine made the action fail, or that ctx ended. limit is one
// that it met without failing, so that its result may not be reused.
func Execute(ctx context.Context, e executor.Executor, name string, action executor.Action) (outcome executor.Outcome, limit, err error) {
	if err := machine.CanRun(machine.Scratch()); err != nil && action.Program != "" {
		return outcome, nil, err
	}
	limitMet := machine.Watch(machine.Scratch())
	outcome, err = e.Run(ctx, action)
	switch limit = limitMet(string(outcome.Output)); {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case err != nil:
		err = event.Errorf(event.SandboxBroken, "cannot run %s: %v", name, err).WithHelp(sandboxHelp)
	case outcome.ExitCode != 0:
		err = limit
	}
	return outcome, limit, err
}

// LetsTestsWrite reports whether some test's writes may reach the workspace.
func (w *Workspace) LetsTestsWrite() bool {
	box, err := w.Sandbox()
	w.mu.Lock()
	defer w.mu.Unlock()
	return err != nil || box.Level() != sandbox.Namespaces || len(w.sandboxes) > 1
}
