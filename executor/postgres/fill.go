package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/clone"
	"github.com/assay-build/assay/executor/postgres/internal/migration"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/internal/event"
)

// buildLimit ends a migration that hangs.
const buildLimit = 30 * time.Minute

// fill applies the migrations, the Migrator and the seeds to an empty database.
func (p *Provider) fill(ctx context.Context, s *supply, target migration.Target, d description) (key cas.Digest, err error) {
	ctx, cancel := context.WithTimeout(ctx, buildLimit)
	defer cancel()
	defer func() {
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = event.Errorf(problem.Migration, "the migrations and seeds took more than %v", buildLimit).
				WithHelp("Look for a statement that waits for ever, or seed less data.")
		}
	}()
	files := p.plan()
	target.Config = admin.WithDefaults(target.Config, d.settings)
	target.Alias, target.All = p.options.Database, slices.Concat(files.Migrations, files.Seeds)
	if err := target.Apply(ctx, files.Migrations...); err != nil {
		return key, err
	}
	var migrated string
	if p.options.Migrator != nil {
		if migrated, err = p.migrate(ctx, s, target); err != nil {
			return key, err
		}
	}
	for _, seed := range files.Seeds {
		if err := target.Apply(ctx, seed); err != nil {
			return key, err
		}
	}
	if file := files.ReadsFiles(); file != "" {
		s.unobserved = filepath.Base(file) + readsFiles
	}
	// No later run may find a template whose inputs are not all known.
	if s.unobserved != "" || p.options.Migrator != nil && migrated == "" {
		migrated = rand.Text()
	}
	return p.key(d, migrated), nil
}

func (p *Provider) migrate(ctx context.Context, s *supply, target migration.Target) (key string, err error) {
	lease := newLease(p, func() (leased, error) { return leased{clone: clone.Draft(target.Config)}, nil })
	var refused atomic.Pointer[event.Diagnostic]
	if target.Shared {
		lease.endpoint.Allows = func(sql string) bool {
			d := target.Trespass(sql)
			refused.CompareAndSwap(nil, d)
			return d == nil
		}
	}
	key, err = p.options.Migrator.Run(ctx, lease)
	result := lease.End(ctx, "")
	switch {
	case result.Broken != nil:
		return "", result.Broken
	case refused.Load() != nil:
		return "", *refused.Load()
	case errors.As(err, new(event.Diagnostic)):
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
	case result.Unobserved != "":
		s.unobserved = "in the migration, " + result.Unobserved
	}
	return key, nil
}
