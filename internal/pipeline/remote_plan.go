package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// In a trace these names stand for what only a worker has. They hold for as
// long as the same executor, instance and platform properties are asked for.
const (
	// platformName is the worker's own files.
	platformName = "platform"
	// workerDatabaseName is its PostgreSQL, and the [postgres] section.
	workerDatabaseName = "worker's database"
)

// platform gives the digest of one of those names. It is zero with no executor.
func (p *plan) platform(name string) cas.Digest {
	settings, err := p.config.Remote.Resolve(p.Root, p.Dir, p.request.Remote)
	if err != nil || settings.Executor == "" {
		return cas.Digest{}
	}
	parts := []string{settings.Executor, settings.Instance}
	for _, property := range slices.Sorted(maps.Keys(settings.Properties)) {
		parts = append(parts, property, settings.Properties[property])
	}
	if section := p.config.Postgres; name == workerDatabaseName {
		parts = append(parts, section.Migrations, section.Programs, cas.Join(section.Seed...).String(), cas.Join(section.Migrate...).String())
	}
	return cas.Join(parts...)
}

// travels reports whether a task's rules let it run on another machine. One
// that leaves the sandbox or its network is there to use this machine's servers.
func (p *plan) travels(t *task) bool {
	return t.group.pkg != nil && t.group.workspace(p.Root) == p.Root && t.rules.Sandbox && !t.rules.Network && len(t.rules.Needs) == 0 && !p.reusable(t)
}

// meetWorker asks the executor what its workers are, if a test needs one, and
// gives each such task its form there. A watch stays on this machine, where a
// few tests end sooner, and so does an audit of its store.
func (p *plan) meetWorker(ctx context.Context) error {
	if p.cluster.settings.Executor == "" || p.request.Write || p.request.Series != nil || p.request.audit > 0 ||
		!slices.ContainsFunc(p.groups, func(g *group) bool { return len(g.Errors) == 0 && slices.ContainsFunc(g.tasks, p.travels) }) {
		return nil
	}
	if p.level == sandbox.None {
		return fmt.Errorf("%s: it takes tests only from Linux with the sandbox on, and this is %s at sandbox level none", p.cluster.Address(), runtime.GOOS)
	}
	answer, err := p.cluster.send(ctx, remote.Job{Root: p.Root, Timeout: jobOverhead}, &batchRequest{})
	if err != nil {
		return err
	}
	there := answer.Machine
	if there.Level != sandbox.Namespaces {
		weakness := fmt.Sprintf("%s: its worker lacks namespaces, and gives sandbox level %s", p.cluster.Address(), there.Level)
		if there.Level == sandbox.None || p.isolation == Strict {
			return errors.New(weakness + ": " + answer.Weakness)
		}
		p.notices = append(p.notices, event.Warnf(event.SandboxWeaker, "the remote cluster at %s", weakness).WithHelp(answer.Weakness))
	}
	p.cluster.worker = there
	if there != (workerHost{p.level, os.Geteuid() == 0}) {
		return p.rekey(ctx, there)
	}
	for _, g := range p.groups {
		for _, t := range g.tasks {
			if p.travels(t) || g.Options.Cover && g.pkg != nil {
				t.away = t
			}
		}
	}
	return nil
}

// rekey looks the misses up under a worker's keys. Those that miss there too
// keep their own, in case they end up running here.
func (p *plan) rekey(ctx context.Context, there workerHost) error {
	profiles, home := map[*profile]*profile{}, map[*task]*task{}
	for _, g := range p.groups {
		settings := map[*actions.Settings]*actions.Settings{}
		for i, t := range g.tasks {
			if !p.travels(t) {
				continue
			}
			if profiles[t.profile] == nil {
				pr := *t.profile
				pr.level = there.Level
				profiles[t.profile] = p.keyed(&pr, there.Root)
			}
			away := *t
			away.profile, away.stored = profiles[t.profile], nil
			if settings[t.action.Settings] == nil {
				settings[t.action.Settings] = away.settings()
			}
			away.action.Settings = settings[t.action.Settings]
			t.away, g.tasks[i], home[&away] = &away, &away, t
		}
	}
	p.lookUp()
	err := p.fetch(ctx)
	for _, g := range p.groups {
		for i, away := range g.tasks {
			// A failure here masks a pass there. With coverage a hit can still turn out a miss.
			if t := home[away]; t != nil && (!p.reusable(away) || t.answer.Found && t.answer.Result.Failed || !p.hasProfile(away)) {
				g.tasks[i] = t
			}
		}
	}
	return err
}

func (p *plan) hasProfile(t *task) bool {
	_, err := p.cache.Read(t.answer.Result, profileFile)
	return err == nil || !t.group.Options.Cover
}

// send runs one batch on a worker.
func (c *cluster) send(ctx context.Context, job remote.Job, request *batchRequest) (*batchAnswer, error) {
	var err error
	if job.Request, err = encodeBatch(request); err != nil {
		return nil, err
	}
	data, err := c.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	answer, err := decodeBatch[batchAnswer](data)
	if err != nil || len(answer.Outcomes) != len(request.Processes) {
		return nil, fmt.Errorf("%s: a worker's answer cannot be read", c.Address())
	}
	return answer, nil
}

// checkWorker runs an empty batch.
func (s *Session) checkWorker(ctx context.Context, c *cluster) event.Check {
	answer, err := c.send(ctx, remote.Job{Root: s.Root, Timeout: jobOverhead}, &batchRequest{})
	if err != nil {
		return lacking("worker", event.Errorf(event.RemoteFailed, "%v", err).WithHelp("choose workers of this machine's OS and architecture with --remote-property"))
	}
	check := fine("worker", "sandbox level %s, with PostgreSQL", answer.Machine.Level)
	if !answer.Postgres {
		check = fine("worker", "sandbox level %s, without PostgreSQL: tests that connect to it run here", answer.Machine.Level)
	}
	if answer.Machine.Level != sandbox.Namespaces {
		check.Severity, check.Help = event.Warning, answer.Weakness
	}
	return check
}
