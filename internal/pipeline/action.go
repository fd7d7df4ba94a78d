package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/outputs"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/sandbox"
)

// builder runs declared actions.
type builder struct {
	*host
	base func() tools
	// slots bounds the commands that run here at once.
	slots chan struct{}
	// clusterFault keeps further calls from a cluster that failed one.
	clusterFault atomic.Bool
}

// declared is one [action.NAME] on its way.
type declared struct {
	*job
	config.Action
	outputs.Set
	report event.Action
	// manifest is that of the outputs that are in place.
	manifest outputs.Manifest
}

func (b *builder) declare(name string) *declared {
	section := b.config.Actions[name]
	return &declared{Action: section, Set: outputs.Set{Root: b.Root, Paths: section.Outputs}, report: event.Action{Name: name, Where: "local"}}
}

// bringUp reports whether an action's outputs are up to date now.
func (b *builder) bringUp(ctx context.Context, name string) bool {
	a := b.declare(name)
	b.tell(event.Making{Name: name})
	defer func() { b.tell(event.Made{Action: a.report}) }()
	err := b.form(a)
	if err == nil {
		err = a.MakeFolders()
	}
	if err == nil {
		err = b.make(ctx, a)
	}
	if a.report.Failed = err != nil; err == nil {
		b.note(a.report, a.strays()...)
	} else if ctx.Err() == nil {
		d, ok := errors.AsType[event.Diagnostic](err)
		if !ok {
			d = event.Errorf(event.BuildFailed, "action %s: %v", name, err)
		}
		b.note(a.report, a.at(d))
	}
	return err == nil
}

// strays tells of the files in its output folders that it did not make. They may
// be the user's, or outputs of an earlier build that the store has forgotten.
func (a *declared) strays() []event.Diagnostic {
	names := slices.DeleteFunc(a.Present(), func(name string) bool {
		_, made := a.manifest[name]
		return made || isFolder(filepath.Join(a.Root, name))
	})
	if len(names) == 0 {
		return nil
	}
	d := event.Warnf(event.StrayOutput, "%s did not make %s, among its outputs", a.name, some(names))
	return []event.Diagnostic{a.at(d).WithHelp("remove what is obsolete, and keep your own files elsewhere")}
}

func (a *declared) at(d event.Diagnostic) event.Diagnostic {
	d.File, d.Line = config.Name, a.Line
	if a.job == nil {
		return d
	}
	return a.env.secrets.RedactDiagnostic(d)
}

func (b *builder) form(a *declared) (err error) {
	rules := config.Settings{Sandbox: true, Clock: config.DefaultClock, Env: a.Env, PassEnv: a.PassEnv}
	command := toolchain.Command{Args: a.Wrap(a.Run, false), Dir: b.Root, Wanted: []string{outputs.File}}
	// A tool such as make only looks at a source whose object seems up to date.
	command.Weigh = func(access sandbox.Access) toolchain.Weight {
		if under(b.Root, access.Path) {
			return toolchain.AsRead
		}
		return toolchain.AsSeen
	}
	if a.job, err = b.newJob("action "+a.report.Name, command, b.base(), rules); err != nil {
		return err
	}
	if a.outputs = a.Absolute(); b.cluster != nil {
		b.cluster.hideHeaders(a.env)
	}
	return nil
}

// isCurrent reports whether an action has a result, whose outputs are in place.
func (b *builder) isCurrent(a *declared, answer actions.Answer) bool {
	return b.usable(answer) && len(a.Stale(manifestOf(answer), b.memo)) == 0 && !b.hasLeftovers(a, answer)
}

// whyStale says why a build would change or run an action, or is "". It builds nothing.
func (b *builder) whyStale(name string) string {
	a := b.declare(name)
	if err := b.form(a); err != nil {
		return err.Error()
	}
	switch answer, now := b.lookUp(a.job); {
	case b.isCurrent(a, answer):
		return ""
	case b.usable(answer):
		return "its outputs must be restored"
	default:
		return b.whyRun(answer, now)
	}
}

func (b *builder) make(ctx context.Context, a *declared) error {
	if answer, _ := b.lookUp(a.job); b.isCurrent(a, answer) {
		a.report.Cached, a.manifest = true, manifestOf(answer)
		return nil
	}
	release, err := b.takeTurn(ctx, a.name)
	if err != nil {
		return err
	}
	defer release()
	answer, before := b.lookUp(a.job)
	if !answer.Found && !b.force && b.fetch(ctx, answer) {
		answer, before = b.lookUp(a.job)
		a.report.Where = "remote"
	}
	if b.usable(answer) {
		// A result whose archive is lost is a miss.
		data, err := b.cache.Read(answer.Result, outputs.File)
		if archive, failure := a.Unpack(data); err == nil && failure == nil {
			a.report.Cached, a.report.Restored = true, len(a.Stale(archive.Manifest, b.memo)) > 0 || b.hasLeftovers(a, answer)
			return b.place(a, archive)
		}
	}
	a.report.Reason, a.report.Where = b.whyRun(answer, before), "local"
	made, err := b.produce(ctx, a, before)
	if err == nil && b.request.CheckDeterminism {
		err = b.compareAgain(ctx, a, before, made)
	}
	var batch actions.Batch
	if err != nil {
		// Without a trace it removes the results that it contradicts.
		if batch.Add(answer, nil, actions.Result{}); ctx.Err() == nil {
			_ = b.cache.Commit(&batch) // The failure is the news.
		}
		return err
	}
	trace := b.traceOf(a, before, &made)
	report, _ := json.Marshal(made.Manifest) // Strings and numbers always encode.
	if batch.Add(answer, trace, actions.Result{Report: report, Files: []actions.File{{Name: outputs.File, Data: made.Data}}}); trace == nil {
		b.Warn(a.at(event.Warnf(event.NotCached, "%s is not cached, because %s", a.name, made.uncached)))
	}
	if err := b.cache.Commit(&batch); err != nil {
		b.Warn(storeWarning(err))
	}
	defer b.share(ctx, &batch)
	return b.place(a, made.Archive)
}

func (b *builder) usable(answer actions.Answer) bool {
	return answer.Found && !b.force && manifestOf(answer) != nil
}

func manifestOf(answer actions.Answer) (manifest outputs.Manifest) {
	if json.Unmarshal(answer.Result.Report, &manifest) != nil {
		return nil
	}
	return manifest
}

// hasLeftovers reports whether the files that an action last made here are not those of a result.
func (b *builder) hasLeftovers(a *declared, answer actions.Answer) bool {
	return !slices.Equal(b.made(a.name, a.env.secrets), slices.Sorted(maps.Keys(manifestOf(answer))))
}

func (b *builder) place(a *declared, archive outputs.Archive) error {
	a.manifest = archive.Manifest
	err := a.Install(archive, b.made(a.name, a.env.secrets), b.memo)
	b.setMade(a.name, a.env.secrets.SealAll(slices.Sorted(maps.Keys(archive.Manifest))))
	return err
}

func (b *builder) whyRun(answer actions.Answer, now state) string {
	trace, ok := b.cache.Trace(answer)
	switch {
	case b.force:
		return "the cache was turned off"
	case answer.Found:
		return "its stored outputs were lost"
	case ok && now.changedPath(trace) != "":
		return now.changedPath(trace)
	}
	return "it has no result yet"
}
