package postgres

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/clone"
	"github.com/assay-build/assay/executor/postgres/internal/cluster"
	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/executor/postgres/internal/migration"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/template"
)

// maxAhead bounds the clones that wait for an action.
const maxAhead = 8

// supply is the template of a run, and whatever runs to make copies of it.
type supply struct {
	identity string
	// unobserved says why the template's key cannot vouch for it.
	unobserved string
	pool       *clone.Pool
	// undo is done last to first.
	undo []func() error
}

func (s *supply) later(step func()) {
	s.undo = append(s.undo, func() error { step(); return nil })
}

func (s *supply) close() error {
	var err error
	for _, step := range slices.Backward(s.undo) {
		err = errors.Join(err, step())
	}
	return problem.Coded(err)
}

// openSupply returns what it has set up so far with an error too.
func (p *Provider) openSupply() (*supply, error) {
	s := &supply{}
	d, err := p.described.wait(p.ctx)
	if err != nil {
		return s, err
	}
	if err := p.plan().err; err != nil {
		return s, err
	}
	migrated, err := p.migrated.wait(p.ctx)
	if err != nil {
		return s, err
	}
	recipe := template.Recipe{
		Key: p.key(d, migrated),
		Fill: func(ctx context.Context, target migration.Target) (cas.Digest, error) {
			return p.fill(ctx, s, target, d)
		},
	}
	open := p.openLocal
	if p.mode() == named {
		open = p.openNamed
	}
	create, key, err := open(s, d, recipe)
	if err != nil {
		return s, err
	}
	s.identity = p.identity(d, key)
	s.pool = clone.NewPool(p.ctx, min(p.options.Jobs, maxAhead), create)
	s.later(s.pool.Wait)
	return s, nil
}

type createClone = func(context.Context) (clone.Clone, error)

func (p *Provider) templates() folder.Templates {
	return folder.Templates(filepath.Join(p.options.Dir, "templates"))
}

func (p *Provider) openMachine(s *supply) (*server.Machine, error) {
	bin, err := p.bin()
	if err != nil {
		return nil, err
	}
	machine, err := server.NewMachine(bin, p.options.Settings)
	if err == nil {
		s.undo = append(s.undo, machine.Close)
	}
	return machine, err
}

func (p *Provider) openLocal(s *supply, d description, recipe template.Recipe) (create createClone, key cas.Digest, err error) {
	machine, err := p.openMachine(s)
	if err != nil {
		return nil, key, err
	}
	database := p.options.Database
	builder := template.Builder{Store: p.templates(), Machine: machine, Version: d.version, Unstored: func(err error) { p.unstored.Store(&err) }}
	built, key, err := builder.Build(p.ctx, database, recipe)
	if err != nil {
		return nil, key, err
	}
	s.later(built.Release)

	if p.mode() == private {
		if p.options.Clock {
			machine.Faketime, _ = server.FindFaketime() // SetClock says that it is missing.
		}
		box, err := p.options.Sandbox()
		servers := &clone.Servers{
			Bin: machine.Bin, Empty: len(p.plan().Inputs) == 0 && p.options.Migrator == nil,
			Start: func(ctx context.Context) (*server.Server, error) {
				return machine.StartOverlay(ctx, box, built.Data, database, d.folders)
			},
		}
		return servers.Copy, key, err
	}
	create, err = p.openDisposable(s, machine, built.Data)
	return create, key, err
}

func (p *Provider) openDisposable(s *supply, machine *server.Machine, data string) (createClone, error) {
	database := p.options.Database
	// One server has to take the connections that private ones would share out.
	room := map[string]string{"max_connections": "300", "shared_buffers": "64MB"}
	own, err := machine.Start(p.ctx, data, "template1", room)
	if err != nil {
		return nil, err
	}
	s.later(own.Stop)
	// A session in the template, or in template1, would keep it from being copied.
	home := "postgres"
	if database == home {
		home = "assay_home"
		if err := admin.Run(p.ctx, own.Config, "CREATE DATABASE "+home); err != nil {
			return nil, err
		}
	}
	c, err := cluster.Open(p.ctx, admin.To(own.Config, home))
	if err != nil {
		return nil, err
	}
	s.later(func() { _ = c.Close(false) }) // The whole server goes next.
	source := &clone.Template{Cluster: c, Name: database, Alias: database, Disposable: own, Bin: machine.Bin}
	source.Settings, err = c.Settings(p.ctx, database)
	return source.Copy, err
}

func (p *Provider) openNamed(s *supply, d description, recipe template.Recipe) (create createClone, key cas.Digest, err error) {
	c, err := cluster.Open(p.ctx, d.config)
	if err != nil {
		return nil, key, err
	}
	s.undo = append(s.undo, func() error { return c.Close(true) })
	_ = c.Sweep(p.ctx) // What stays is in no test's way, and the next run tries again.
	source := &clone.Template{Cluster: c, Alias: p.options.Database, ServerSettings: d.settings}
	if source.Name, key, err = c.Template(p.ctx, recipe); err == nil {
		source.Settings, err = c.Settings(p.ctx, source.Name)
	}
	return source.Copy, key, err
}
