package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/migration"
	"github.com/assay-build/assay/executor/postgres/internal/template"
	"github.com/assay-build/assay/internal/lock"
)

func templateName(key cas.Digest) name {
	return name{ofTemplate, int64(binary.BigEndian.Uint64(key[:]) >> 1), int64(binary.BigEndian.Uint32(key[8:]))}
}

// Template returns the name of a database that follows the recipe, and its key.
// It is built under another name, so a template that exists is whole.
func (c *Cluster) Template(ctx context.Context, recipe template.Recipe) (string, cas.Digest, error) {
	if recipe.Key != (cas.Digest{}) {
		wanted := templateName(recipe.Key)
		// Locks for building are negative, and so apart from all others.
		building := decimal(^wanted.lock)
		if err := c.lock(ctx, "pg_try_advisory_lock", building); err != nil {
			return "", recipe.Key, err
		}
		defer func() { _, _ = c.ask(ctx, "SELECT pg_advisory_unlock($1)", building) }()
		defer lock.Pulse(func() { _, _ = c.ask(ctx, "SELECT 1") })()
		if found, err := c.use(ctx, wanted); found || err != nil {
			return wanted.String(), recipe.Key, err
		}
	}
	// Unlike template1, template0 holds nothing that the key does not cover.
	draft, err := c.Create(ctx, "template0")
	if err != nil {
		return "", recipe.Key, err
	}
	defer func() { _ = c.Drop(ctx, draft) }()
	key, err := recipe.Fill(ctx, migration.Target{Config: admin.To(c.Config, draft), Shared: true})
	if err != nil {
		return "", key, err
	}
	built := templateName(key)
	return built.String(), key, c.publish(ctx, draft, built)
}

func (c *Cluster) publish(ctx context.Context, draft string, built name) error {
	if found, err := c.use(ctx, built); found || err != nil {
		return err
	}
	// A session in a template would keep it from being copied.
	if err := c.work(ctx, "ALTER DATABASE "+draft+" ALLOW_CONNECTIONS false"); err != nil {
		return err
	}
	// The rename fails if a run whose locks are in another database came first.
	renameErr := c.rename(ctx, draft, built)
	if found, err := c.use(ctx, built); !found {
		return cmp.Or(renameErr, err)
	}
	_ = c.Trim(ctx, keptTemplates) // The next build tries again.
	return nil
}

// use protects a template for the rest of the run, and reports whether it exists.
func (c *Cluster) use(ctx context.Context, template name) (bool, error) {
	if err := c.lock(ctx, "pg_try_advisory_lock_shared", decimal(template.lock)); err != nil {
		return false, err
	}
	rows, err := c.ask(ctx, "SELECT FROM pg_database WHERE datname = $1 AND pg_get_userbyid(datdba) = current_user", template.String())
	if len(rows) == 0 {
		return false, err
	}
	// The comment only orders the evictions, and two runs may race to write it.
	now := time.Now().UTC().Format("2006-01-02 15:04:05.000")
	_, _ = c.ask(ctx, "COMMENT ON DATABASE "+template.String()+" IS 'assay last used this template at "+now+"'")
	return true, err
}

// lockPatience is how long a run waits for a lock whose holder gives no sign of life.
const lockPatience = 10 * time.Second

// lastSign finds when the holder of an advisory lock last ran a statement.
const lastSign = `SELECT max(state_change) FROM pg_locks JOIN pg_stat_activity USING (pid)
	WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND classid::bigint << 32 | objid::bigint = $1::bigint`

// lock polls, so that ctx can end the wait without ending the session. It does
// without the lock of a suspended run: at worst both build the same template.
func (c *Cluster) lock(ctx context.Context, function, key string) error {
	err := lock.Await(ctx, 50*time.Millisecond, lockPatience, func() (string, error) {
		rows, err := c.ask(ctx, "SELECT "+function+"($1::bigint), ("+lastSign+")", key)
		if err != nil || rows[0][0] == "t" {
			return "", err
		}
		return rows[0][1], lock.ErrHeld
	})
	if errors.Is(err, lock.ErrHeld) {
		return nil
	}
	return err
}
