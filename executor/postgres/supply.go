package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/clone"
	"github.com/assay-build/assay/executor/postgres/internal/cluster"
	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/executor/postgres/internal/migration"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/template"
	"github.com/assay-build/assay/internal/event"
)

const (
	// maxAhead bounds the clones that wait for an action.
	maxAhead = 8
	// buildLimit ends a migration that hangs.
	buildLimit = 30 * time.Minute
)

// supply is the template of a run, and whatever runs to make copies of it.
type supply struct {
	identity string
	pool     *clone.Pool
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
		Key:  p.key(d, migrated),
		Fill: func(ctx context.Context, target migration.Target) (cas.Digest, error) { return p.fill(ctx, target, d) },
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

func (p *Provider) openLocal(s *supply, d description, recipe template.Recipe) (create createClone, key cas.Digest, err error) {
	bin, err := p.bin()
	if err != nil {
		return nil, key, err
	}
	machine, err := server.NewMachine(bin, p.options.Settings)
	if err != nil {
		return nil, key, err
	}
	s.undo = append(s.undo, machine.Close)
	database := p.options.Database
	built, key, err := template.Builder{Store: p.templates(), Machine: machine, Version: d.version}.Build(p.ctx, database, recipe)
	if err != nil {
		return nil, key, err
	}
	s.later(built.Release)

	if p.mode() == private {
		box, err := p.options.Sandbox()
		return func(ctx context.Context) (clone.Clone, error) {
			own, err := machine.StartOverlay(ctx, box, built.Data, database, d.folders)
			if err != nil {
				return nil, err
			}
			return clone.NewPrivate(own, bin), nil
		}, key, err
	}

	// One server has to take the connections that private ones would share out.
	room := map[string]string{"max_connections": "300", "shared_buffers": "64MB"}
	own, err := machine.Start(p.ctx, built.Data, "template1", room)
	if err != nil {
		return nil, key, err
	}
	s.later(own.Stop)
	// A session in the template, or in template1, would keep it from being copied.
	home := "postgres"
	if database == home {
		home = "template1"
	}
	c, err := cluster.Open(p.ctx, admin.To(own.Config, home))
	if err != nil {
		return nil, key, err
	}
	s.later(func() { _ = c.Close(false) }) // The whole server goes next.
	source := &clone.Template{Cluster: c, Name: database, Alias: database, Disposable: own, Bin: bin}
	source.Settings, err = c.Settings(p.ctx, database)
	return source.Copy, key, err
}

func (p *Provider) openNamed(s *supply, d description, recipe template.Recipe) (create createClone, key cas.Digest, err error) {
	c, err := cluster.Open(p.ctx, d.config)
	if err != nil {
		return nil, key, err
	}
	s.undo = append(s.undo, func() error { return c.Close(true) })
	_ = c.Sweep(p.ctx) // What stays is in no test's way, and the next run tries again.
	source := &clone.Template{Cluster: c, Alias: p.options.Database}
	if source.Name, key, err = c.Template(p.ctx, recipe); err == nil {
		source.Settings, err = c.Settings(p.ctx, source.Name)
	}
	return source.Copy, key, err
}

// fill applies the migrations, the Migrator and the seeds to an empty database.
func (p *Provider) fill(ctx context.Context, target migration.Target, d description) (key cas.Digest, err error) {
	ctx, cancel := context.WithTimeout(ctx, buildLimit)
	defer cancel()
	defer func() {
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = event.Errorf(problem.Migration, "the migrations and seeds took more than %v", buildLimit).
				WithHelp("Look for a statement that waits for ever, or seed less data.")
		}
	}()
	files := p.plan()
	if err := target.Apply(ctx, files.Migrations...); err != nil {
		return key, err
	}
	var migrated string
	if p.options.Migrator != nil {
		if migrated, err = p.migrate(ctx, target); err != nil {
			return key, err
		}
	}
	for _, seed := range files.Seeds {
		if err := target.Apply(ctx, seed); err != nil {
			return key, err
		}
	}
	return p.key(d, migrated), nil
}

func (p *Provider) migrate(ctx context.Context, target migration.Target) (key string, err error) {
	lease := newLease(p, func() (leased, error) { return leased{clone: clone.Draft(target.Config)}, nil })
	key, err = p.options.Migrator.Run(ctx, lease)
	result := lease.End(ctx, "")
	var diagnostic event.Diagnostic
	switch {
	case result.Broken != nil:
		return "", result.Broken
	case errors.As(err, &diagnostic):
		// The caller's own code says whether the project or assay is at fault.
		return "", err
	case err != nil:
		message := "the migration failed: " + err.Error()
		if n := len(result.Errors); n > 0 {
			message += "\nThe server last said: " + result.Errors[n-1]
		}
		return "", event.Errorf(problem.Migration, "%s", message).WithHelp("Check `migrate` under [postgres] in assay.toml.")
	case !result.Connected:
		return "", event.Errorf(problem.Migration, "the migration ended without connecting to its database").
			WithHelp("Have it read DATABASE_URL, or put {database_url} among its arguments.")
	case key == "":
		return rand.Text(), nil
	}
	return key, nil
}
