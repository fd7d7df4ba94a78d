package cluster

import (
	"context"
	"errors"
)

// keptTemplates bounds the templates that each role leaves on a server.
const keptTemplates = 8

// database is one that assay made for the current role.
type database struct {
	name
	// needed says that some session holds its lock.
	needed bool
}

// databases lists them, the most recently used templates first. It reads
// pg_locks, as that shows the runs that hold their locks in other databases too.
func (c *Cluster) databases(ctx context.Context) ([]database, error) {
	rows, err := c.ask(ctx, `
		SELECT datname FROM pg_database
		WHERE datname LIKE 'assay\_%' AND pg_get_userbyid(datdba) = current_user
		ORDER BY shobj_description(oid, 'pg_database') DESC NULLS LAST`)
	if err != nil {
		return nil, err
	}
	// A run takes a lock before it makes a database, so the locks are read last.
	locks, err := c.ask(ctx, `SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1`)
	held := make(map[string]bool, len(locks))
	for _, lock := range locks {
		held[lock[0]] = true
	}
	var databases []database
	for _, row := range rows {
		if n, ours := parseName(row[0]); ours {
			databases = append(databases, database{n, held[decimal(n.lock)]})
		}
	}
	return databases, err
}

func (c *Cluster) dropWhere(ctx context.Context, doomed func(database) bool) error {
	databases, err := c.databases(ctx)
	if err != nil {
		return err
	}
	for _, d := range databases {
		if doomed(d) {
			err = errors.Join(err, c.Drop(ctx, d.String()))
		}
	}
	return err
}

// Sweep drops the databases of runs that were killed.
func (c *Cluster) Sweep(ctx context.Context) error {
	return c.dropWhere(ctx, func(d database) bool { return d.kind == ofRun && !d.needed && ctx.Err() == nil })
}

// Trim drops all but the most recently used templates, and none that is in use.
func (c *Cluster) Trim(ctx context.Context, keep int) error {
	databases, err := c.databases(ctx)
	if err != nil {
		return err
	}
	for _, d := range databases {
		if d.kind != ofTemplate {
			continue
		}
		if keep--; keep >= 0 || d.needed {
			continue
		}
		// The lock holds off a run that is about to use the template.
		if rows, lockErr := c.ask(ctx, "SELECT pg_try_advisory_lock($1)", decimal(d.lock)); lockErr == nil && rows[0][0] == "t" {
			err = errors.Join(err, c.Drop(ctx, d.String()))
			_, _ = c.ask(ctx, "SELECT pg_advisory_unlock($1)", decimal(d.lock))
		}
	}
	return err
}
