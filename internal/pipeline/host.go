package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/lock"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/sandbox"
)

const (
	// stepTimeout bounds a build or a check that has no limit of its own.
	stepTimeout = time.Hour
	// turnPatience bounds the wait for a process that has a turn and gives no sign of life.
	turnPatience = 10 * time.Second
	// outputFile holds, in a step's result, what it printed.
	outputFile = "/output"
)

// host runs commands that are not tests, through the same two-step lookup.
type host struct {
	*plan
	base func() tools
	// force passes over stored results.
	force bool
	// tell follows the declared actions.
	tell func(event.Event)

	// ran says that a command was started, even if it never ended.
	ran atomic.Bool

	mu sync.Mutex
	// done lists the commands, and told what the user must hear of them.
	done []event.Action
	told []event.Diagnostic
	// looks holds every look at the files, for a watch.
	looks []*look
}

func (p *plan) newHost() *host {
	return &host{plan: p, tell: func(event.Event) {}, base: sync.OnceValue(func() tools { return homeKit() }), force: p.request.NoCache || p.request.CheckDeterminism}
}

func (h *host) note(a event.Action, told ...event.Diagnostic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.done, h.told = append(h.done, a), append(h.told, told...)
}

// Warn implements toolchain.Host.
func (h *host) Warn(d event.Diagnostic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	d.File = h.name(d.File)
	h.told = append(h.told, d)
}

func (h *host) freshLook(outputs []string) *look {
	l := h.newLook()
	l.outputs = outputs
	h.mu.Lock()
	defer h.mu.Unlock()
	h.looks = append(h.looks, l)
	return l
}

// job is a command with its key.
type job struct {
	toolchain.Command
	name   string
	tools  tools
	env    *environment
	box    *sandbox.Sandbox
	action actions.Action
	// outputs are the absolute paths of a declared action's.
	outputs []string
}

func (h *host) newJob(name string, c toolchain.Command, base tools, rules config.Settings, inputs ...actions.Input) (*job, error) {
	box, err := h.sandbox()
	if err != nil {
		return nil, err
	}
	j := &job{Command: c, name: name, tools: base, box: box, env: newEnvironment(variablesOf(base, c), rules, h.request.Env)}
	inputs = append(inputs, actions.Input{Name: "the sandbox level", Digest: cas.Join(string(box.Level()))}, actions.Input{Name: "the umask", Digest: cas.Join(strconv.Itoa(umask))})
	j.action = actions.Action{Name: name, Settings: actions.NewSettings(slices.Concat(inputs, j.env.inputs, base.ToolchainInputs(), h.commandInputs(c, j.env)))}
	return j, nil
}

// lookUp also returns the state that it compared with.
func (h *host) lookUp(j *job) (actions.Answer, state) {
	now := state{noCode{}, h.freshLook(j.outputs), j.env}
	// With an error it is a miss, and the plan has told of the store.
	answers, _ := h.cache.Lookup([]actions.Query{{Action: j.action, State: now}})
	return answers[0], now
}

// execute ends in an error only if the command could not be run at all.
func (h *host) execute(ctx context.Context, j *job, before state, action executor.Action) (executor.Outcome, error) {
	if j.box.Level() == sandbox.None {
		before.Path(treeName)
		before.Path(gitName)
	}
	// A file that was saved before the command began must not look saved during it.
	time.Sleep(stamp.Tick + time.Millisecond)
	h.ran.Store(true)
	limitMet := machine.Watch(machine.Scratch())
	outcome, err := local.Executor{Sandbox: j.box, Workspace: h.Root, Scratch: h.scratch.dir}.Run(ctx, action)
	switch limit := limitMet(string(outcome.Output)); {
	case ctx.Err() != nil:
		return outcome, ctx.Err()
	case err != nil:
		return outcome, brokenSandbox(j.name, err)
	case limit != nil && outcome.ExitCode != 0:
		return outcome, limit
	case limit != nil:
		outcome.Unobserved = limit.Error() // So it is not cached.
	}
	outcome.Output = []byte(j.env.secrets.Redact(string(outcome.Output)))
	return outcome, nil
}

// takeTurn waits until no other process, or goroutine, has the turn of that name in this checkout.
func (h *host) takeTurn(ctx context.Context, name string) (release func(), err error) {
	dir, err := h.Folder("turns")
	if err != nil {
		return func() {}, nil //nolint:nilerr // A store that cannot be written costs no more than caching.
	}
	release, err = lock.TurnAt(ctx, filepath.Join(dir, cas.Join(name).String()), turnPatience)
	if errors.Is(err, lock.ErrHeld) {
		return nil, event.Errorf(event.LockHeld, "another assay process holds the lock for %s, and seems to be suspended", name).WithHelp("resume or end that process")
	}
	return release, err
}

// made returns the paths that a step or an action is known to have made in this checkout.
func (h *host) made(name string, secrets *secret.Set) (paths []string) {
	lasts, _ := h.cache.Lasts(h.Root + "\x00" + name) // Then it is known to have made none.
	data, _ := h.cache.Read(lasts[""].Result, listingFile)
	_ = json.Unmarshal(data, &paths)
	paths, _ = secrets.UnsealAll(paths) // The rest count as the user's own.
	return paths
}

func (h *host) setMade(name string, paths []string) {
	var batch actions.Batch
	data, _ := json.Marshal(paths) // Strings always encode.
	batch.SetLast(h.Root+"\x00"+name, "", actions.Last{Result: actions.Result{Files: []actions.File{{Name: listingFile, Data: data}}}}, nil)
	_ = h.cache.Commit(&batch) // Then they count as the user's own.
}

// runOutside runs a command with the user's own environment, files and network.
func (h *host) runOutside(ctx context.Context, name string, c toolchain.Command) (toolchain.Outcome, error) {
	box, err := h.opener(sandbox.None)()
	if err != nil {
		return toolchain.Outcome{}, brokenSandbox(name, err)
	}
	j := &job{Command: c, name: name, tools: &kit{}, box: box, env: newEnvironment(c.Env, config.Settings{Clock: config.DefaultClock}, h.request.Env)}
	if program(c, j.env) == "" {
		return toolchain.Outcome{}, event.Errorf(event.ToolMissing, "%s cannot be found", c.Args[0]).WithHelp("install it, or put it on PATH")
	}
	action := commandAction(j.tools, c, j.env, nil)
	action.Network, action.WriteWorkspace, action.Timeout = true, true, stepTimeout
	h.ran.Store(true)
	raw, err := local.Executor{Sandbox: box, Workspace: h.Root, Scratch: h.scratch.dir}.Run(ctx, action)
	if ctx.Err() != nil {
		return toolchain.Outcome{}, ctx.Err()
	} else if err != nil {
		return toolchain.Outcome{}, brokenSandbox(name, err)
	}
	raw.Output = []byte(j.env.secrets.Redact(string(raw.Output)))
	return toolOutcome(raw), nil
}

func (h *host) install(ctx context.Context, step toolchain.Step) (toolchain.Outcome, error) {
	outcome, err := h.runOutside(ctx, step.Name, step.Command)
	if err == nil {
		d := event.Warnf(event.RanOutside, "%s installs packages, so it ran outside the sandbox, with the network, and is not cached", step.Name)
		d.Severity = event.Info
		h.note(event.Action{Name: step.Name, Where: "local", DurationMS: outcome.Duration.Milliseconds()}, d)
	}
	return outcome, err
}
