package declared

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/outputs"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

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
