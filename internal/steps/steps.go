// Package steps runs the commands that are not tests: an adapter's listings, checks and
// builds, and whatever must run outside the sandbox. It also keys and starts the commands
// of declared actions and migrations.
package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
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
	stamp.Settle(time.Now())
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

// outputFile holds, in a step's result, what it printed.
const outputFile = "/output"

// report is the small part of a step's outcome.
type report struct {
	ExitCode int
	Duration time.Duration
	Written  []string
}

// Call is the toolchain.Steps for one call of an adapter. The adapter reads what tools
// really wrote, since a secret such as "test" may also be a part of a path.
type Call struct {
	Runner *Runner

	mu      sync.Mutex
	secrets []*secret.Set
}

// Diagnostics takes the steps' secrets out of what the adapter found, and of its error.
func (c *Call) Diagnostics(found []event.Diagnostic, err error) []event.Diagnostic {
	if err != nil {
		found = append(found, c.Runner.Engine.Workspace.Diagnose(err)...)
	}
	for _, secrets := range c.secrets {
		for i, d := range found {
			if d.Code != event.ToolMissing {
				found[i] = secrets.RedactDiagnostic(d)
			}
		}
	}
	return found
}

// Warn implements toolchain.Steps.
func (c *Call) Warn(d event.Diagnostic) {
	c.Runner.Engine.Tell(d.At(c.Runner.Engine.Workspace.Name(d.File), d.Line))
}

// View implements toolchain.Steps.
func (c *Call) View() *trace.View { return c.Runner.Engine.View() }

// Folder implements toolchain.Steps.
func (c *Call) Folder(name string) (string, error) { return c.Runner.Engine.Workspace.ToolFolder(name) }

// Run implements toolchain.Steps.
func (c *Call) Run(ctx context.Context, step toolchain.Step) (outcome toolchain.Outcome, err error) {
	r := c.Runner
	if step.Installs {
		return r.install(ctx, step)
	}
	box, err := r.Engine.Workspace.Sandbox()
	if err != nil {
		return outcome, err
	}
	k := &Keyed{Command: step.Command, Tools: detect.Homes(), Rules: r.Config.Defaults(), Level: box.Level()}
	if step.Toolchain {
		k.Tools = r.Toolchain(ctx, step.Dir)
	}
	// What tools print is full of the checkout's path, so no other machine can use it.
	if err := r.Key(k, "step "+step.Name, actions.Input{Name: trace.Checkout, Digest: cas.Join(r.Engine.Workspace.Root)}); err != nil {
		return outcome, err
	}
	k.Entry.Private = true
	c.mu.Lock()
	c.secrets = append(c.secrets, k.Env.Secrets)
	c.mu.Unlock()
	err = r.Engine.Do(ctx, engine.Job{
		Entry: &k.Entry, Turn: step.Name + " " + step.Dir,
		Reuse: func(bool) (ok bool, _ error) {
			if outcome, ok = r.recall(k); ok {
				r.note(event.Action{Name: step.Name, Cached: true})
			}
			return ok, nil
		},
		Run: func() (run *engine.Run, err error) {
			outcome, run, err = r.perform(ctx, step, k)
			return run, err
		},
	})
	outcome.Redact = k.Env.Secrets.Redact
	return outcome, err
}

func (r *Runner) install(ctx context.Context, step toolchain.Step) (toolchain.Outcome, error) {
	outcome, err := r.Outside(ctx, step.Name, step.Command)
	if err == nil {
		d := event.Warnf(event.RanOutside, "%s installs packages, so it ran outside the sandbox, with the network, and is not cached", step.Name)
		d.Severity = event.Info
		r.note(event.Action{Name: step.Name, DurationMS: outcome.Duration.Milliseconds()})
		r.Engine.Tell(d)
	}
	return outcome, err
}

// recall reports false if the stored outcome is lost, or holds a secret that this run lacks.
func (r *Runner) recall(k *Keyed) (toolchain.Outcome, bool) {
	var stored report
	result := k.Entry.Answer.Result
	whole := json.Unmarshal(result.Report, &stored) == nil
	written, known := k.Env.Secrets.UnsealAll(stored.Written)
	outcome := toolchain.Outcome{ExitCode: stored.ExitCode, Duration: stored.Duration, Written: written, Files: map[string][]byte{}}
	for _, file := range result.Files {
		data, err := r.Engine.Workspace.Cache.Read(result, file.Name)
		text, ok := k.Env.Secrets.Unseal(string(data))
		outcome.Files[file.Name], whole, known = []byte(text), whole && err == nil, known && ok
	}
	outcome.Output = outcome.Files[outputFile]
	delete(outcome.Files, outputFile)
	return outcome, whole && known
}

func (r *Runner) perform(ctx context.Context, step toolchain.Step, k *Keyed) (toolchain.Outcome, *engine.Run, error) {
	if step.Prepare != nil {
		if err := step.Prepare(); err != nil {
			return toolchain.Outcome{}, nil, err
		}
	}
	action, secrets := k.Action(), k.Env.Secrets
	action.WriteWorkspace = step.Writes
	raw, err := r.Execute(ctx, k, action, nil)
	if err != nil {
		return toolchain.Outcome{}, nil, err
	}
	r.note(event.Action{Name: step.Name, DurationMS: raw.Duration.Milliseconds()})
	outcome := toolchain.OutcomeOf(raw)
	if outcome.Redact = secrets.Redact; step.Writes {
		outcome.Written = r.everWritten(step, secrets, raw)
	}
	if step.Finish != nil && raw.Unobserved == "" {
		step.Finish(outcome, raw.Accesses)
	} else if step.Finish != nil {
		step.Finish(outcome, nil)
	}

	run := &engine.Run{Processes: []trace.Observation{k.Observation(raw)}}
	run.Processes[0].KeepsWrites, run.Result.Failed = step.Writes, outcome.ExitCode != 0
	if step.Sound != nil {
		run.Result.Failed = !step.Sound(outcome)
	}
	if raw.Omitted > 0 && len(step.Wanted) == 0 {
		run.Objection = "a part of its output was left out"
	}
	files := map[string][]byte{outputFile: outcome.Output}
	maps.Copy(files, outcome.Files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text := string(files[name])
		if run.Result.Files = append(run.Result.Files, actions.File{Name: name, Data: []byte(secrets.Seal(text))}); secret.IsSealed(text) {
			run.Objection = "its output could be taken for a sealed secret"
		}
	}
	run.Result.Report, _ = json.Marshal(report{outcome.ExitCode, outcome.Duration, secrets.SealAll(outcome.Written)}) // Strings and numbers always encode.
	run.Complete = func(t *actions.Trace, after trace.State) error {
		products := outcome.Written
		if !run.Result.Failed && step.Products != nil {
			products = slices.Concat(products, step.Products(outcome))
		}
		for _, path := range products {
			t.Paths = append(t.Paths, after.Input(after.View.Name(graph.Content, path)))
		}
		return nil
	}
	return outcome, run, nil
}

// everWritten adds what a step has just written to what it wrote before: a build
// tool leaves alone the files that are up to date.
func (r *Runner) everWritten(step toolchain.Step, secrets *secret.Set, raw executor.Outcome) []string {
	name := fmt.Sprintf("step %s in %s", step.Name, step.Dir)
	paths := r.Made(name, secrets)
	for _, a := range raw.Accesses {
		if a.Ops&sandbox.Write == 0 || !workspace.Within(r.Engine.Workspace.Root, a.Path) {
			continue
		}
		if paths = append(paths, a.Path); a.Missing {
			// The sandbox reports nothing below a folder that the step made.
			_ = filepath.WalkDir(a.Path, func(path string, _ os.DirEntry, _ error) error {
				paths = append(paths, path)
				return nil
			})
		}
	}
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !info.Mode().IsRegular()
	})
	r.SetMade(name, secrets, paths)
	return paths
}
