// Package servers gives each test process a database, services and fakes of its own,
// which start when it first connects. It says what the process then depends on, and
// what its servers have to do with a failure.
package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/fakes"
	"github.com/assay-build/assay/internal/service"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// databaseVariable names a server to clone databases on.
const databaseVariable = "ASSAY_TEST_DATABASE_URL"

// Pool is one run's source of servers.
type Pool struct {
	Postgres *postgres.Provider
	// Missing says why no PostgreSQL can be had, or is nil.
	Missing func() error
	// Facts holds what a process that connected depends on.
	Facts trace.Facts

	root     string
	config   config.Config
	siblings siblings
	outside  outside
}

// Open starts nothing. migrator is nil unless a command migrates.
func Open(ctx context.Context, w *workspace.Workspace, c config.Config, level sandbox.Level, jobs int, migrator *postgres.Migrator) *Pool {
	section := c.Postgres
	options := postgres.Options{
		Dir: filepath.Join(w.Store.Dir(), "postgres"), Jobs: jobs, URL: os.Getenv(databaseVariable), Migrator: migrator,
		Settings: section.Settings, Clock: section.Clock, Database: section.Database, Ports: section.Ports, Programs: workspace.Path(w.Root, section.Programs), Migrations: workspace.Path(w.Root, section.Migrations),
	}
	for _, seed := range section.Seed {
		options.Seed = append(options.Seed, workspace.Path(w.Root, seed))
	}
	if level == sandbox.Namespaces {
		options.Sandbox = w.Sandbox
	}
	p := &Pool{Postgres: postgres.Open(options), root: w.Root, config: c, outside: outside{workspace: w}}
	p.siblings.dir, p.siblings.open = options.Dir, func(other config.Config) *Pool { return Open(ctx, w, other, level, jobs, migrator) }
	p.Missing = sync.OnceValue(p.Postgres.Available)
	p.Facts = trace.Facts{trace.Database: sync.OnceValue(func() cas.Digest {
		if identity, err := p.Postgres.Identity(ctx); err == nil {
			return cas.Join(identity)
		}
		return cas.Digest{} // No trace holds that.
	})}
	for name, section := range c.Services {
		p.Facts[trace.Service+name] = func() cas.Digest { return cas.Join(section.Run...) }
	}
	p.addFakeFacts()
	return p
}

// Close stops the servers that were started.
func (p *Pool) Close() error {
	p.outside.close()
	return errors.Join(p.Postgres.Close(), p.siblings.close())
}

// WantsDatabase reports whether the user has asked for PostgreSQL, so that tests
// which skip without it must not look like a pass.
func (p *Pool) WantsDatabase() bool { return p.config.Postgres.Line > 0 }

// OffersDatabase reports whether tests under some rules get an endpoint. A test
// outside the sandbox is there to use the machine's own servers.
func (p *Pool) OffersDatabase(rules config.Settings) bool {
	return rules.Postgres && rules.Sandbox && p.Missing() == nil
}

// Key covers which servers there are. What they hold joins the trace of a test that connects.
func (p *Pool) Key(rules config.Settings) cas.Digest {
	var endpoints []string
	if p.OffersDatabase(rules) {
		endpoints = append(endpoints, fmt.Sprintf("postgres %q %v", p.config.Postgres.Database, p.config.Postgres.Ports))
	}
	for _, name := range slices.Sorted(maps.Keys(p.config.Services)) {
		endpoints = append(endpoints, name, strconv.Itoa(p.config.Services[name].Port))
	}
	return cas.Join(append(endpoints, p.worldKey(rules)...)...)
}

// Process is an action with the servers that it may use.
type Process struct {
	Action   executor.Action
	Database bool
	Services map[string]Service
	// World is nil outside the sandbox.
	World *World
}

// Service is a command that serves a process on a port.
type Service struct {
	Port    int
	Command sandbox.Command
}

// Process gives an action the servers that its rules allow. Services run as the action does.
func (p *Pool) Process(action executor.Action, rules config.Settings, tools environ.Tools, env *environ.Environment) Process {
	process := Process{Action: action, Database: p.OffersDatabase(rules), Services: map[string]Service{}}
	if rules.Sandbox {
		process.World = p.newWorld(env)
	}
	for name, section := range p.config.Services {
		if rules.Sandbox {
			process.Services[name] = Service{section.Port, sandbox.Command{
				Args: section.Run, Dir: p.root, Workspace: p.root, Env: env.Pairs(p.root, nil),
				Readable: slices.Concat(tools.Readable, env.Programs()), Shared: tools.Shared, StandIns: action.StandIns,
			}}
		}
	}
	return process
}

// Run runs a process, which errors call name. keep asks to keep its database, under that name,
// if it fails. An error says that the sandbox or a server broke, so that there is no verdict.
func (p *Pool) Run(ctx context.Context, e local.Executor, name string, process Process, keep bool) (executor.Outcome, Used, error) {
	l := leases{level: e.Sandbox.Level(), services: map[string]*service.Lease{}}
	if process.Database {
		l.database = p.Postgres.Lease()
	}
	for name, s := range process.Services {
		l.services[name] = &service.Lease{Port: s.Port, Command: s.Command, Sandbox: e.Sandbox, Scratch: e.Scratch}
	}
	if process.World != nil {
		l.world = p.outside.open(process.World, l.database)
	}
	e.Attach = l.attach
	running, finished := untilDenied(ctx, l.database)
	outcome, limit, err := workspace.Execute(running, e, name, process.Action)
	stopped := finished() && errors.Is(err, context.Canceled)
	if stopped {
		outcome, err = killed(outcome), nil
	}
	kept := ""
	if keep && err == nil && outcome.ExitCode != 0 {
		kept = name
	}
	used, broken := l.end(ctx, kept)
	used.Stopped = stopped
	used.Outside.settle(&outcome.Outcome, process.Action.StandIns)
	for i := range used.Services {
		used.Outside.settle(&used.Services[i].Outcome, process.Action.StandIns)
	}
	switch {
	case broken != nil && ctx.Err() != nil:
		broken = ctx.Err()
	case limit != nil && used.Database.Migration != nil:
		broken = limit
	case limit != nil:
		used.Limit = limit.Error()
	}
	return outcome, used, cmp.Or(err, broken)
}

// leases are one process's holds on its servers.
type leases struct {
	database *postgres.Lease
	services map[string]*service.Lease
	world    *fakes.World
	level    sandbox.Level
}

// attach gives a command its endpoints, and each service the same.
func (l leases) attach(command *sandbox.Command) error {
	for _, lease := range l.services {
		if err := l.connect(&lease.Command, lease); err != nil {
			return err
		}
	}
	return l.connect(command, nil)
}

// connect lets a command reach the servers. own is the service that it runs, or
// nil. {NAME_port} in a variable stands for a service's port.
func (l leases) connect(command *sandbox.Command, own *service.Lease) error {
	var ports []string
	for name, lease := range l.services {
		port := lease.Port
		// In a network of its own, a service holds its port itself.
		if lease != own || l.level != sandbox.Namespaces || command.Network {
			var err error
			if port, err = lease.Attach(command, l.level); err != nil {
				return err
			}
		}
		ports = append(ports, "{"+name+"_port}", strconv.Itoa(port))
	}
	if l.world != nil {
		port, err := l.world.Attach(command, l.level)
		if err != nil {
			return err
		} else if port != 0 {
			ports = append(ports, "{mail_port}", strconv.Itoa(port))
		}
	}
	if ports != nil {
		replacer := strings.NewReplacer(ports...)
		command.Env = slices.Clone(command.Env)
		for i, pair := range command.Env {
			command.Env[i] = replacer.Replace(pair)
		}
	}
	if l.database == nil {
		return nil
	}
	return l.database.Attach(command, l.level)
}

func (l leases) end(ctx context.Context, keep string) (used Used, _ error) {
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(l.services)) {
		if result := l.services[name].End(ctx); result.Broken != nil {
			failures = append(failures, event.Errorf(event.SandboxBroken, "cannot run the service %s: %v", name, result.Broken))
		} else if result.Started {
			used.Services = append(used.Services, Served{name, result})
		}
	}
	if l.world != nil {
		var broken error
		used.Outside, broken = endWorld(l.world)
		failures = append(failures, broken)
	}
	if l.database != nil {
		used.Database = l.database.End(ctx, keep)
	}
	return used, errors.Join(append([]error{used.Database.Broken}, failures...)...)
}
