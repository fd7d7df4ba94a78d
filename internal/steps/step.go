package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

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
	d.File = c.Runner.Engine.Workspace.Name(d.File)
	c.Runner.Engine.Tell(d)
}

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
