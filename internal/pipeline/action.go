package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/outputs"
	"github.com/assay-build/assay/internal/toolchain"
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
}

// bringUp reports whether an action's outputs are up to date now.
func (b *builder) bringUp(ctx context.Context, name string) bool {
	section := b.config.Actions[name]
	a := &declared{Action: section, Set: outputs.Set{Root: b.Root, Paths: section.Outputs}, report: event.Action{Name: name, Where: "local"}}
	err := b.form(a)
	if err == nil {
		err = b.make(ctx, a)
	}
	if a.report.Failed = err != nil; err == nil {
		b.note(a.report)
	} else if ctx.Err() == nil {
		d, ok := errors.AsType[event.Diagnostic](err)
		if !ok {
			d = event.Errorf(event.BuildFailed, "action %s: %v", name, err)
		}
		b.note(a.report, a.at(d))
	}
	return err == nil
}

func (a *declared) at(d event.Diagnostic) event.Diagnostic {
	d.File, d.Line = config.Name, a.Line
	return d
}

func (b *builder) form(a *declared) (err error) {
	rules := config.Settings{Sandbox: true, Clock: config.DefaultClock, Env: a.Env, PassEnv: a.PassEnv}
	command := toolchain.Command{Args: a.Wrap(a.Run, false), Dir: b.Root, Wanted: []string{outputs.File}}
	if a.job, err = b.newJob("action "+a.report.Name, command, b.base(), rules); err != nil {
		return err
	}
	if a.outputs = a.Absolute(); b.cluster != nil {
		b.cluster.hideHeaders(a.env)
	}
	return a.MakeFolders()
}

func (b *builder) make(ctx context.Context, a *declared) error {
	if answer, _ := b.lookUp(a.job); b.usable(answer) && len(a.Stale(manifestOf(answer), b.memo)) == 0 && !b.hasLeftovers(a, answer) {
		a.report.Cached = true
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
	return !slices.Equal(b.made(a.name), slices.Sorted(maps.Keys(manifestOf(answer))))
}

func (b *builder) place(a *declared, archive outputs.Archive) error {
	err := a.Install(archive, b.made(a.name), b.memo)
	b.setMade(a.name, slices.Sorted(maps.Keys(archive.Manifest)))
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
