package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
)

// buildDeclared is `assay build` for declared actions.
func (p *plan) buildDeclared(ctx context.Context, built *event.Built) (err error) {
	declared, names := slices.Sorted(maps.Keys(p.config.Actions)), p.request.Targets
	for _, name := range names {
		if !slices.Contains(declared, name) {
			return event.Errorf(event.UsageInvalid, "%s has no action named %s", config.Name, name).WithHelp("name one of " + strings.Join(declared, ", "))
		}
	}
	if len(names) == 0 {
		names = declared
	}
	made, err := p.host.build(ctx, names)
	for _, name := range declared {
		if made[name] {
			built.Artifacts = append(built.Artifacts, p.config.Actions[name].Outputs...)
		}
	}
	return err
}

func (h *host) newBuilder(ctx context.Context) *builder {
	return &builder{host: h, base: sync.OnceValue(func() tools { return h.generalTools(ctx) }), slots: make(chan struct{}, h.jobs())}
}

// staleNeeds returns a function that names an action which a task needs and which
// is out of date, or gives "".
func (p *plan) staleNeeds(ctx context.Context) func(*task) string {
	b, reasons := p.host.newBuilder(ctx), map[string]string{}
	return func(t *task) string {
		for _, name := range p.withNeeds(t.rules.Needs) {
			if _, known := reasons[name]; !known {
				reasons[name] = b.whyStale(name)
			}
			if reasons[name] != "" {
				return "it needs action " + name + ", which is out of date: " + reasons[name]
			}
		}
		return ""
	}
}

// build brings some actions' outputs up to date, each as soon as those that it
// needs are. It says of each action that it came to whether it succeeded. An
// action's failure is told, and is no error.
func (h *host) build(ctx context.Context, names []string) (map[string]bool, error) {
	b := h.newBuilder(ctx)
	if err := b.connect(); err != nil {
		return nil, err
	}
	defer b.disconnect()
	steps, made := map[string]func() bool{}, map[string]bool{}
	for _, name := range h.withNeeds(names) {
		steps[name] = sync.OnceValue(func() bool {
			if slices.ContainsFunc(h.config.Actions[name].Needs, func(need string) bool { return !steps[need]() }) || ctx.Err() != nil {
				return false
			}
			return b.bringUp(ctx, name)
		})
	}
	var all sync.WaitGroup
	for _, step := range steps {
		all.Go(func() { step() })
	}
	all.Wait()
	for name, step := range steps {
		made[name] = step()
	}
	return made, ctx.Err()
}

// withNeeds adds to some actions all that they need.
func (p *plan) withNeeds(names []string) (all []string) {
	seen := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !seen[name] {
			seen[name], all, queue = true, append(all, name), append(queue, p.config.Actions[name].Needs...)
		}
	}
	return all
}

// needs lists the actions that the selected tests need.
func (p *plan) needs() (names []string) {
	for _, g := range p.groups {
		for _, t := range g.tasks {
			names = append(names, t.rules.Needs...)
		}
		if g.unit != nil && g.Errors != nil {
			// Its tests may be unknown for want of an output.
			applies := p.applying(func(t target) bool { return t.enters(g.unit.File+"/") || under(g.unit.File, t.folder()) }, "", true)
			names = append(names, p.config.Settings(func(i int) bool { return applies[i] == 1 }).Needs...)
		}
	}
	return names
}

// planBuilt plans a run whose tests have the outputs that they need.
func (s *Session) planBuilt(ctx context.Context, request Request, t *tally) (*plan, error) {
	// What is stale may make a test look unaffected, or of another kind.
	wide := request
	wide.Affected, wide.Kind, wide.audit = "", "", 0
	if c, err := config.Load(s.Root); err != nil || len(c.Actions) == 0 || request.vetOnly {
		return s.plan(ctx, request)
	}
	p, err := s.plan(ctx, wide)
	if err != nil || p.needs() == nil && !request.narrowed() {
		return p, err
	}
	h := p.newHost()
	h.force, h.tell = false, t.tell
	made, err := h.build(ctx, p.needs())
	t.summary.Actions = h.done
	if t.diagnose(h.told...); err != nil {
		return nil, errors.Join(err, p.close())
	}
	if request.narrowed() || slices.ContainsFunc(h.done, func(a event.Action) bool { return !a.Cached || a.Restored }) {
		_ = p.close() // It has started no server.
		if p, err = s.plan(ctx, request); err != nil {
			return nil, err
		}
	}
	p.host.looks = append(p.host.looks, h.looks...)
	for _, g := range p.groups {
		for _, task := range g.tasks {
			if i := slices.IndexFunc(task.rules.Needs, func(name string) bool { return !made[name] }); i >= 0 {
				task.held = &event.Verdict{Status: event.NotRun, Failure: &event.Failure{Code: event.BuildFailed, Message: "action " + task.rules.Needs[i] + " was not built"}}
			}
		}
	}
	return p, nil
}
