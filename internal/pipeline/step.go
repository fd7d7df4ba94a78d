package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/sandbox"
)

// stepReport is the small part of a step's outcome.
type stepReport struct {
	ExitCode int
	Duration time.Duration
	Written  []string
}

// stepper is the toolchain.Host for one call of an adapter. The adapter reads what
// tools really wrote, since a secret such as "test" may also be a part of a path.
type stepper struct {
	*host
	// envs are those of its steps, under the host's lock.
	envs []*environment
}

// redacted takes the steps' secrets out of the messages that the adapter made.
func (h *stepper) redacted(all []event.Diagnostic) []event.Diagnostic {
	for _, env := range h.envs {
		for i := range all {
			if all[i].Code != event.ToolMissing {
				all[i] = env.secrets.RedactDiagnostic(all[i])
			}
		}
	}
	return all
}

// sealed returns an outcome's files as they may be stored, or nil if they may not.
func (e *environment) sealed(outcome toolchain.Outcome) []actions.File {
	files := []actions.File{{Name: outputFile, Data: outcome.Output}}
	for _, name := range slices.Sorted(maps.Keys(outcome.Files)) {
		files = append(files, actions.File{Name: name, Data: outcome.Files[name]})
	}
	for i, file := range files {
		if secret.IsSealed(string(file.Data)) {
			return nil
		}
		files[i].Data = []byte(e.secrets.Seal(string(file.Data)))
	}
	return files
}

// Run implements toolchain.Host.
func (h *stepper) Run(ctx context.Context, step toolchain.Step) (toolchain.Outcome, error) {
	rules := h.config.Settings(func(int) bool { return false })
	if step.Installs {
		return h.install(ctx, step)
	}
	base := h.base()
	if step.Go {
		base = h.toolsAt(ctx, step.Dir)
	}
	// What tools print is full of the checkout's path.
	j, err := h.newJob("step "+step.Name, step.Command, base, rules, actions.Input{Name: checkoutName, Digest: cas.Join(h.Root)})
	if err != nil {
		return toolchain.Outcome{}, err
	}
	if program(j.Command, j.env) == "" {
		return toolchain.Outcome{}, event.Errorf(event.ToolMissing, "%s cannot be found", step.Args[0]).WithHelp("install it, or put it on PATH")
	}
	h.mu.Lock()
	h.envs = append(h.envs, j.env)
	h.mu.Unlock()
	answer, _ := h.lookUp(j)
	if stored, ok := h.recall(step, j.env, answer); ok {
		return stored, nil
	}
	release, err := h.takeTurn(ctx, step.Name+" "+step.Dir)
	if err != nil {
		return toolchain.Outcome{}, err
	}
	defer release()
	answer, before := h.lookUp(j)
	if stored, ok := h.recall(step, j.env, answer); ok {
		return stored, nil
	}
	if step.Prepare != nil {
		if err := step.Prepare(); err != nil {
			return toolchain.Outcome{}, err
		}
	}
	action := commandAction(j.tools, j.Command, j.env, nil)
	action.WriteWorkspace, action.Timeout = step.Writes, stepTimeout
	// This job's output is left as it was printed.
	raw, err := h.execute(ctx, &job{name: j.name, box: j.box, env: &environment{}}, before, action)
	if err != nil {
		return toolchain.Outcome{}, err
	}
	h.note(event.Action{Name: step.Name, Where: "local", DurationMS: raw.Duration.Milliseconds()})
	outcome := toolOutcome(raw)
	outcome.Redact = j.env.secrets.Redact
	if step.Writes {
		outcome.Written = h.everWritten(step, j.env.secrets, raw)
	}
	if step.Finish != nil && raw.Unobserved == "" {
		step.Finish(outcome, raw.Accesses)
	} else if step.Finish != nil {
		step.Finish(outcome, nil)
	}
	h.record(step, j, answer, before, raw, outcome)
	return outcome, nil
}

func (h *host) recall(step toolchain.Step, env *environment, answer actions.Answer) (toolchain.Outcome, bool) {
	var report stepReport
	if !answer.Found || h.force || json.Unmarshal(answer.Result.Report, &report) != nil {
		return toolchain.Outcome{}, false
	}
	wrote, ok := env.secrets.UnsealAll(report.Written)
	if !ok {
		return toolchain.Outcome{}, false
	}
	outcome := toolchain.Outcome{ExitCode: report.ExitCode, Duration: report.Duration, Written: wrote, Files: map[string][]byte{}, Redact: env.secrets.Redact}
	for _, file := range answer.Result.Files {
		data, err := h.cache.Read(answer.Result, file.Name)
		text, ok := env.secrets.Unseal(string(data))
		if err != nil || !ok {
			return toolchain.Outcome{}, false
		}
		outcome.Files[file.Name] = []byte(text)
	}
	outcome.Output = outcome.Files[outputFile]
	delete(outcome.Files, outputFile)
	h.note(event.Action{Name: step.Name, Cached: true, Where: "local"})
	return outcome, true
}

func (h *host) record(step toolchain.Step, j *job, answer actions.Answer, before state, raw executor.Outcome, outcome toolchain.Outcome) {
	sound := outcome.ExitCode == 0
	if step.Sound != nil {
		sound = step.Sound(outcome)
	}
	seen, after := observeCommand(j.tools, j.Command, j.env, j.box.Level(), raw), h.freshLook(nil)
	products := outcome.Written
	if sound && step.Products != nil {
		products = append(slices.Clip(products), step.Products(outcome)...)
	}
	if step.Writes {
		// What it wrote, and the folders of that, count as it left them.
		own := map[string]bool{}
		for _, name := range written(raw.Outcome, h.Root) {
			own[h.path(name)], own[filepath.Dir(h.path(name))] = true, true
		}
		seen.own = own
	}
	paths, err := seen.digest(before, after)
	var batch actions.Batch
	files := j.env.sealed(outcome)
	if !sound || err != nil || files == nil || raw.Unobserved != "" || raw.Omitted > 0 && len(step.Wanted) == 0 {
		batch.Add(answer, nil, actions.Result{})
	} else {
		for _, path := range products {
			name := after.Name(graph.Content, path)
			paths = append(paths, actions.Input{Name: name, Digest: after.File(name).Digest})
		}
		result := actions.Result{Files: files}
		result.Report, _ = json.Marshal(stepReport{outcome.ExitCode, outcome.Duration, j.env.secrets.SealAll(outcome.Written)}) // Strings and numbers always encode.
		batch.Add(answer, &actions.Trace{Paths: paths}, result)
	}
	_ = h.cache.Commit(&batch) // Without it the step runs again.
}

// everWritten adds what a step has just written to what it wrote before: a build
// tool leaves alone the files that are up to date.
func (h *host) everWritten(step toolchain.Step, secrets *secret.Set, raw executor.Outcome) []string {
	name := fmt.Sprintf("step %s in %s", step.Name, step.Dir)
	paths := h.made(name, secrets)
	for _, a := range raw.Accesses {
		if a.Ops&sandbox.Write == 0 || !under(h.Root, a.Path) {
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
	h.setMade(name, secrets.SealAll(paths))
	return paths
}
