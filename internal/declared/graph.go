// Package declared builds the [action.NAME] sections of assay.toml: it brings their
// outputs up to date in the workspace, from the cache or by running their commands,
// here or on a worker.
package declared

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/steps"
)

// Builder builds the actions of one command of the user's.
type Builder struct {
	Runner *steps.Runner
	// Fresh passes over stored results, Twice compares two builds of each action, and
	// Here keeps every action from the cluster's workers.
	Fresh, Twice, Here bool
	// Emit follows the actions.
	Emit func(event.Event)

	// slots bounds the commands that run here at once.
	slots chan struct{}
	mu    sync.Mutex
	done  []event.Action
	stale map[string]string
	found *environ.Tools
}

// Build brings some actions' outputs up to date, each as soon as those that it needs
// are. It returns the actions that it came to. A failure is told, and is no error.
func (b *Builder) Build(ctx context.Context, names []string) []event.Action {
	b.slots = make(chan struct{}, b.Runner.Jobs)
	builds := map[string]func() bool{}
	for _, name := range b.withNeeds(names) {
		builds[name] = sync.OnceValue(func() bool {
			if slices.ContainsFunc(b.Runner.Config.Actions[name].Needs, func(need string) bool { return !builds[need]() }) || ctx.Err() != nil {
				return false
			}
			return b.update(ctx, name)
		})
	}
	var all sync.WaitGroup
	for _, build := range builds {
		all.Go(func() { build() })
	}
	all.Wait()
	return b.done
}

// Built reports whether an action is among those that succeeded.
func Built(done []event.Action, name string) bool {
	return slices.ContainsFunc(done, func(a event.Action) bool { return a.Name == name && !a.Failed })
}

// WhyStale names one of some actions, or of those that they need, which a build would
// change or run. It gives "" if there is none, and builds nothing.
func (b *Builder) WhyStale(ctx context.Context, names []string) string {
	if b.stale == nil {
		b.stale = map[string]string{}
	}
	for _, name := range b.withNeeds(names) {
		if _, known := b.stale[name]; !known {
			b.stale[name] = b.declare(name).whyStale(ctx)
		}
		if why := b.stale[name]; why != "" {
			return "it needs action " + name + ", which is out of date: " + why
		}
	}
	return ""
}

// tools are looked for once: a toolchain behind a version manager's shim has to be asked.
func (b *Builder) tools(ctx context.Context) environ.Tools {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w := b.Runner.Engine.Workspace; b.found == nil {
		b.found = new(b.Runner.Toolchain(ctx, w.Root, w.Dir))
	}
	return *b.found
}

// withNeeds adds to some actions all that they need.
func (b *Builder) withNeeds(names []string) (all []string) {
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !slices.Contains(all, name) {
			all, queue = append(all, name), append(queue, b.Runner.Config.Actions[name].Needs...)
		}
	}
	return all
}

// update reports whether an action's outputs are up to date now.
func (b *Builder) update(ctx context.Context, name string) bool {
	a := b.declare(name)
	b.Emit(event.Making{Name: name})
	defer func() { b.Emit(event.Made{Action: a.report}) }()
	err := a.update(ctx)
	if a.report.Failed = err != nil; err != nil && ctx.Err() != nil {
		return false
	}
	if d, ok := errors.AsType[event.Diagnostic](err); ok {
		a.tell(d)
	} else if err != nil {
		a.tell(event.Errorf(event.BuildFailed, "action %s: %v", name, err))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done = append(b.done, a.report)
	return err == nil
}
