// Package steps runs the commands that are not tests: an adapter's listings, checks and
// builds, and whatever must run outside the sandbox. It also keys and starts the commands
// of declared actions and migrations.
package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Timeout bounds a command that has no limit of its own.
const Timeout = time.Hour

// madeFile holds, in a last result, the paths that a command made.
const madeFile = "listing"

// Runner serves one command of the user's. It is safe for concurrent use.
type Runner struct {
	Engine    *engine.Engine
	Config    config.Config
	Overrides environ.Overrides
	// Toolchain adds to detect.Homes the tools of the first of some folders that has any.
	Toolchain func(ctx context.Context, dirs ...string) environ.Tools
	// Jobs is how many commands may run at once. Fresh passes over stored results.
	Jobs  int
	Fresh bool

	worked atomic.Bool
	mu     sync.Mutex
	done   []event.Action
}

// Done lists the steps so far.
func (r *Runner) Done() []event.Action {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.done)
}

func (r *Runner) note(a event.Action) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a.Where = "local"
	r.done = append(r.done, a)
}

// Keyed is a command with all that it runs under, and its place in the cache.
type Keyed struct {
	Command toolchain.Command
	Tools   environ.Tools
	Rules   config.Settings
	Level   sandbox.Level
	// Outputs are the absolute paths that it makes, which are not its inputs.
	Outputs []string

	// Env and Entry are set by Key.
	Env   *environ.Environment
	Entry engine.Entry
}

// Key completes k. The error says that its program is missing, and leaves k whole.
func (r *Runner) Key(k *Keyed, name string, more ...actions.Input) error {
	k.Env = environ.New(slices.Concat(k.Tools.Variables, k.Command.Variables()), k.Rules, r.Overrides)
	own, err := k.Command.Inputs(r.Engine.Workspace.Root, k.Env)
	settings := actions.NewSettings(slices.Concat(more, own, workspace.Conditions(k.Level), k.Env.Inputs, k.Tools.Inputs))
	k.Entry = engine.Entry{Action: actions.Action{Name: name, Settings: settings}, State: r.Engine.State(k.Env, k.Outputs...), Fresh: r.Fresh}
	return err
}

// Action forms the command's action, with the default timeout.
func (k *Keyed) Action() executor.Action {
	action := k.Command.Action(k.Tools, k.Env, nil)
	action.Timeout = Timeout
	return action
}

// Observation weighs what the command was seen to do.
func (k *Keyed) Observation(outcome executor.Outcome) trace.Observation {
	return k.Command.Observation(k.Tools, k.Env, k.Level, outcome)
}

// Execute runs k's action in the sandbox. attach may be nil. An error says that it could not be run at all.
func (r *Runner) Execute(ctx context.Context, k *Keyed, action executor.Action, attach func(*sandbox.Command) error) (executor.Outcome, error) {
	e, err := r.Engine.Workspace.Executor(true)
	if e.Attach = attach; err != nil {
		return executor.Outcome{}, err
	}
	k.Entry.State.Prime(k.Level)
	// A file that was saved before the command began must not look saved during it.
	time.Sleep(stamp.Tick + time.Millisecond)
	return r.execute(ctx, e, k.Entry.Action.Name, action)
}

func (r *Runner) execute(ctx context.Context, e executor.Executor, name string, action executor.Action) (executor.Outcome, error) {
	r.worked.Store(true)
	outcome, limit, err := workspace.Execute(ctx, e, name, action)
	if limit != nil {
		outcome.Unobserved = limit.Error() // So it is not cached.
	}
	return outcome, cmp.Or(ctx.Err(), err)
}

// Worked reports whether it has started any command.
func (r *Runner) Worked() bool { return r.worked.Load() }

// Outside runs a command with the user's own environment, files and network. It is never cached.
func (r *Runner) Outside(ctx context.Context, name string, c toolchain.Command) (toolchain.Outcome, error) {
	e, err := r.Engine.Workspace.Executor(false)
	if err != nil {
		return toolchain.Outcome{}, err
	}
	k := Keyed{Command: c, Env: environ.New(c.Env, config.Settings{Clock: config.DefaultClock}, r.Overrides)}
	if _, err := c.Program(k.Env); err != nil {
		return toolchain.Outcome{}, err
	}
	action := k.Action()
	action.Network, action.WriteWorkspace = true, true
	outcome, err := r.execute(ctx, e, name, action)
	outcome.Output = []byte(k.Env.Secrets.Redact(string(outcome.Output)))
	return toolchain.OutcomeOf(outcome), err
}

// Made returns the paths that the command of some name is known to have made in this checkout.
func (r *Runner) Made(name string, secrets *secret.Set) (paths []string) {
	w := r.Engine.Workspace
	lasts, _ := w.Cache.Lasts(w.Root + "\x00" + name) // Then it is known to have made none.
	data, _ := w.Cache.Read(lasts[""].Result, madeFile)
	_ = json.Unmarshal(data, &paths)
	paths, _ = secrets.UnsealAll(paths) // The rest count as the user's own.
	return paths
}

// SetMade records them.
func (r *Runner) SetMade(name string, secrets *secret.Set, paths []string) {
	var batch actions.Batch
	w := r.Engine.Workspace
	data, _ := json.Marshal(secrets.SealAll(paths)) // Strings always encode.
	batch.SetLast(w.Root+"\x00"+name, "", actions.Last{Result: actions.Result{Files: []actions.File{{Name: madeFile, Data: data}}}}, nil)
	r.Engine.Warn(w.Cache.Commit(&batch))
}
