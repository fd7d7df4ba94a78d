package declared

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/outputs"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// action is one [action.NAME] on its way.
type action struct {
	builder *Builder
	runner  *steps.Runner
	// name is what keys and messages call it.
	name    string
	section config.Action
	outputs outputs.Set
	keyed   steps.Keyed
	report  event.Action
	// manifest is that of the outputs that are in place.
	manifest outputs.Manifest
}

func (b *Builder) declare(name string) *action {
	section := b.Runner.Config.Actions[name]
	return &action{
		builder: b, runner: b.Runner, name: "action " + name, section: section,
		outputs: outputs.Set{Root: b.Runner.Engine.Workspace.Root, Paths: section.Outputs}, report: event.Action{Name: name, Where: "local"},
	}
}

// tell places a diagnostic at the action's section.
func (a *action) tell(d event.Diagnostic) {
	if d.File, d.Line = config.Name, a.section.Line; a.keyed.Env != nil {
		d = a.keyed.Env.Secrets.RedactDiagnostic(d)
	}
	a.runner.Engine.Tell(d)
}

func (a *action) key(ctx context.Context) error {
	w := a.runner.Engine.Workspace
	box, err := w.Sandbox()
	if err != nil {
		return err
	}
	command := toolchain.Command{Args: a.outputs.Wrap(a.section.Run, false), Dir: w.Root, Wanted: []string{outputs.File}}
	// A tool such as make only looks at a source whose object seems up to date.
	command.Weigh = func(access sandbox.Access) toolchain.Weight {
		if workspace.Within(w.Root, access.Path) {
			return toolchain.AsRead
		}
		return toolchain.AsSeen
	}
	a.keyed = steps.Keyed{
		Command: command, Tools: a.builder.tools(ctx), Level: box.Level(), Outputs: a.outputs.Absolute(),
		Rules: config.Settings{Sandbox: true, Clock: config.DefaultClock, Env: a.section.Env, PassEnv: a.section.PassEnv},
	}
	err = a.runner.Key(&a.keyed, a.name)
	a.keyed.Entry.Fresh = a.builder.Fresh || a.builder.Twice
	return err
}

func (a *action) update(ctx context.Context) error {
	if err := a.key(ctx); err != nil {
		return err
	}
	if err := a.outputs.MakeFolders(); err != nil {
		return err
	}
	var notPlaced error
	err := a.runner.Engine.Do(ctx, engine.Job{Entry: &a.keyed.Entry, Turn: a.name, Reuse: a.reuse, Run: func() (*engine.Run, error) {
		a.report.Reason = a.whyRun()
		made, err := a.produce(ctx)
		if err != nil {
			return nil, err
		}
		run := a.runOf(made)
		run.Decided = func(why string) {
			if notPlaced = a.place(made.archive); why != "" {
				a.tell(event.Warnf(event.NotCached, "%s is not cached, because %s", a.name, why))
			}
		}
		return run, nil
	}})
	if err = cmp.Or(err, notPlaced); err == nil {
		a.tellStrays()
	}
	return err
}

// reuse takes outputs that are in place, or else restores them.
func (a *action) reuse(hasTurn bool) (bool, error) {
	entry := &a.keyed.Entry
	current := a.isCurrent()
	if !hasTurn {
		a.report.Cached, a.manifest = current, a.stored()
		return current, nil
	}
	data, err := a.runner.Engine.Workspace.Cache.Read(entry.Answer.Result, outputs.File)
	archive, failure := a.outputs.Unpack(data)
	if err != nil || failure != nil {
		return false, nil //nolint:nilerr // A result whose archive is lost is a miss.
	}
	if a.report.Cached, a.report.Restored = true, !current; entry.Fetched {
		a.report.Where = "remote"
	}
	return true, a.place(archive)
}

// stored returns the manifest of the result that was found, or nil.
func (a *action) stored() (manifest outputs.Manifest) {
	if json.Unmarshal(a.keyed.Entry.Answer.Result.Report, &manifest) != nil {
		return nil
	}
	return manifest
}

// isCurrent reports whether that result's outputs are in place, and none that it made for another.
func (a *action) isCurrent() bool {
	manifest := a.stored()
	return manifest != nil && len(a.outputs.Stale(manifest, a.runner.Engine.Workspace.Memo)) == 0 && slices.Equal(a.made(), slices.Sorted(maps.Keys(manifest)))
}

func (a *action) made() []string { return a.runner.Made(a.name, a.keyed.Env.Secrets) }

func (a *action) place(archive outputs.Archive) error {
	a.manifest = archive.Manifest
	err := a.outputs.Install(archive, a.made(), a.runner.Engine.Workspace.Memo)
	a.runner.SetMade(a.name, a.keyed.Env.Secrets, slices.Sorted(maps.Keys(archive.Manifest)))
	return err
}

// tellStrays tells of the files in its output folders that it did not make. They may
// be the user's, or outputs of an earlier build that the store has forgotten.
func (a *action) tellStrays() {
	names := slices.DeleteFunc(a.outputs.Present(), func(name string) bool {
		_, made := a.manifest[name]
		return made || workspace.IsFolder(filepath.Join(a.outputs.Root, name))
	})
	if len(names) > 0 {
		a.tell(event.Warnf(event.StrayOutput, "%s did not make %s, among its outputs", a.name, event.Some(names)).WithHelp("remove what is obsolete, and keep your own files elsewhere"))
	}
}

// whyStale says why a build would change or run the action, or is "".
func (a *action) whyStale(ctx context.Context) string {
	if err := a.key(ctx); err != nil {
		return err.Error()
	}
	switch a.runner.Engine.LookUp(&a.keyed.Entry); {
	case !a.keyed.Entry.Hit():
		return a.whyRun()
	case !a.isCurrent():
		return "its outputs must be restored"
	}
	return ""
}

func (a *action) whyRun() string {
	entry := &a.keyed.Entry
	if entry.Fresh {
		return "the cache was turned off"
	} else if entry.Answer.Found {
		return "its stored outputs were lost"
	}
	stored, _ := a.runner.Engine.Workspace.Cache.Trace(entry.Answer)
	return cmp.Or(entry.State.Changes(stored), "it has no result yet")
}

// product is one execution of an action.
type product struct {
	outcome executor.Outcome
	archive outputs.Archive
	// receipt is nil unless a worker made it.
	receipt *cluster.Receipt
	// objection says why it may not be reused, or is "".
	objection string
}

// produce runs the action on a worker if one will have it, and else here.
func (a *action) produce(ctx context.Context) (made product, err error) {
	a.keyed.Entry.State.Prime(a.keyed.Level, a.outputs.Folders()...)
	if a.runner.Engine.Cluster.Executes() && !a.builder.Here && !a.builder.Twice {
		var why string
		if made, why = a.produceOnWorker(ctx); why != "" {
			a.tell(event.Warnf(event.RanLocally, "%s ran on this machine, because %s", a.name, why))
		}
	}
	if made.receipt == nil {
		made, err = a.produceHere(ctx, false)
	}
	if a.report.DurationMS = made.outcome.Duration.Milliseconds(); err != nil {
		return made, err
	}
	if a.report.Output = a.keyed.Env.Secrets.Redact(string(made.outcome.Output)); a.builder.Twice {
		err = a.compareAgain(ctx, made)
	}
	return made, err
}

// executorAction changes, if perturbed, what must not matter to the outputs.
func (a *action) executorAction(perturbed bool) executor.Action {
	k := a.keyed
	k.Command.Args = a.outputs.Wrap(a.section.Run, perturbed)
	action := k.Action()
	action.Timeout = cmp.Or(a.section.Timeout, action.Timeout)
	if path, err := (toolchain.Command{Args: a.section.Run, Dir: a.outputs.Root}).Program(k.Env); err == nil {
		action.Readable = append(action.Readable, toolchain.Installation(path)...)
	}
	return action
}

func (a *action) produceHere(ctx context.Context, perturbed bool) (made product, err error) {
	a.builder.slots <- struct{}{}
	defer func() { <-a.builder.slots }()
	action := a.executorAction(perturbed)
	// Only namespaces keep its writes, and the clearing of its outputs, from the workspace.
	inPlace, strangers := a.keyed.Level != sandbox.Namespaces, []string(nil)
	var backup outputs.Backup
	if inPlace {
		backup = a.outputs.Back()
		action.Env = append(action.Env, outputs.InPlace)
		a.outputs.Remove(a.made())
		if strangers = a.outputs.Present(); strangers != nil {
			made.objection = "it did not make " + strangers[0] + ", which this sandbox level cannot hide from it"
		}
	}
	if made.outcome, err = a.runner.Execute(ctx, &a.keyed, action, nil); err == nil {
		made.archive, err = a.unpack(made.outcome)
	}
	if !inPlace {
		return made, err
	}
	after := a.runner.Engine.Scope.View()
	for _, name := range strangers {
		if after.File(after.Name(graph.Content, filepath.Join(a.outputs.Root, name))).Since.Before(made.outcome.Started) {
			delete(made.archive.Manifest, name)
		}
	}
	if err != nil || a.builder.Twice {
		if failure := a.outputs.Restore(backup, after.Memo); failure != nil {
			a.tell(event.Warnf(event.StrayOutput, "the outputs of %s could not be put back as they were: %v", a.name, failure))
		}
	}
	return made, err
}

// produceOnWorker returns a product with no receipt if the action must run here.
func (a *action) produceOnWorker(ctx context.Context) (_ product, why string) {
	c, k := a.runner.Engine.Cluster, &a.keyed
	if k.Level == sandbox.None {
		return product{}, "the sandbox is off"
	} else if !c.MaySend(k.Env, a.section.Env) {
		return product{}, "secrets among its variables are not sent to the cluster"
	}
	var needed []string
	for _, need := range a.builder.withNeeds(a.section.Needs) {
		needed = append(needed, a.runner.Config.Actions[need].Outputs...)
	}
	stamp.Settle(time.Now()) // What it needs may have just been made.
	receipt, why := c.RunAction(ctx, a.executorAction(false), needed, k.Entry.State.View.Scope)
	if receipt == nil {
		return product{}, why
	}
	outcome := receipt.Outcome
	outcome.Accesses = a.inputs(outcome.Accesses)
	if why := receipt.Verify(k.Entry.State, []trace.Observation{{Outcome: outcome, Trusted: k.Tools.Trusted}}, true); why != "" {
		return product{}, why
	}
	archive, err := a.unpack(outcome)
	if err != nil {
		return product{}, "it failed on the worker"
	}
	a.report.Where = "remote"
	return product{outcome: outcome, archive: archive, receipt: receipt}, ""
}

// unpack returns what an execution produced.
func (a *action) unpack(outcome executor.Outcome) (outputs.Archive, error) {
	if outcome.ExitCode != 0 {
		d := event.Errorf(event.BuildFailed, "%s failed: %s\n%s", a.name, toolchain.Ending(outcome.Outcome), strings.TrimSpace(string(outcome.Output)))
		if i := slices.IndexFunc(outcome.Dials, func(d sandbox.Dial) bool { return d.Blocked }); i >= 0 {
			d.Help = "it tried to reach " + outcome.Dials[i].Address + ", and actions have no network"
		} else if len(outcome.Hidden) > 0 {
			d.Help = "the sandbox hides " + outcome.Hidden[0] + ", or keeps it read-only"
		}
		return outputs.Archive{}, d
	}
	data, ok := outcome.Files[outputs.File]
	if !ok {
		return outputs.Archive{}, errors.New("its outputs are larger than 256 MiB")
	}
	return a.outputs.Unpack(data)
}

// compareAgain builds a second time, with what must not matter changed.
func (a *action) compareAgain(ctx context.Context, first product) error {
	// Many programs write the time in seconds.
	time.Sleep(time.Until(first.outcome.Started.Add(first.outcome.Duration + time.Second)))
	second, err := a.produceHere(ctx, true)
	if err != nil {
		return err
	}
	if differences := outputs.Differences(first.archive, second.archive, a.keyed.Env.Secrets.Redact); differences != "" {
		return event.Errorf(event.NotDeterministic, "%s gave different outputs in two builds\n%s", a.name, differences).
			WithHelp("the second was later, and had another TMPDIR and more folders on PATH; keep those and random values out of the outputs")
	}
	return nil
}

// runOf words a product for the engine.
func (a *action) runOf(made product) *engine.Run {
	seen, data := a.keyed.Observation(made.outcome), made.archive.Data
	seen.ByTool, seen.OutputFolders, seen.Accesses = false, a.outputs.Folders(), a.inputs(seen.Accesses)
	report, _ := json.Marshal(made.archive.Manifest) // Strings and numbers always encode.
	return &engine.Run{
		Result:    actions.Result{Report: report, Files: []actions.File{{Name: outputs.File, Data: data}}},
		Processes: []trace.Observation{seen}, Objection: made.objection,
		Complete: func(t *actions.Trace, after trace.State) error {
			if text := string(data); a.keyed.Env.Secrets.Redact(text) != text {
				return errors.New("its outputs hold the value of a secret variable")
			}
			if bytes.Contains(data, []byte(a.outputs.Root)) {
				t.Paths = append(t.Paths, after.Input(trace.Checkout))
			}
			made.receipt.Vouch(t, after)
			return nil
		},
	}
}

// inputs leaves out the outputs, which it starts without, and the folders of those, which it starts with.
func (a *action) inputs(accesses []sandbox.Access) []sandbox.Access {
	folders := a.outputs.Folders()
	return slices.DeleteFunc(slices.Clone(accesses), func(access sandbox.Access) bool {
		return access.Ops&sandbox.List == 0 && slices.Contains(folders, access.Path) ||
			slices.ContainsFunc(a.keyed.Outputs, func(output string) bool { return workspace.Within(output, access.Path) })
	})
}
