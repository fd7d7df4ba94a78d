package declared

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/outputs"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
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
