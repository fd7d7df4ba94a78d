// Package cluster makes and drops databases on a server that many tests share,
// and that other runs and other people may use at the same time. It alters no
// database whose name it did not form.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/internal/event"
)

const (
	// workers is how many databases are made or dropped at once.
	workers = 2
	// statementWait bounds a statement that is left to finish after ctrl-c.
	statementWait = 5 * time.Minute
	// patience lifts the limits that the role or the server sets on sessions.
	patience = `SELECT set_config(name, '0', false) FROM pg_settings
		WHERE name IN ('statement_timeout', 'lock_timeout', 'idle_session_timeout', 'transaction_timeout')`
)

// Cluster is one run's use of a server. It is safe for concurrent use.
type Cluster struct {
	// Config leads to a database that assay only connects to.
	Config *pgconn.Config
	// Budget shares out connections among the run's tests.
	Budget *Budget

	// run is the lock that tells other runs that this one is alive.
	run      int64
	serial   atomic.Int64
	strategy string
	// idle holds a session, or nil, for each worker.
	idle chan *pgconn.PgConn

	mu sync.Mutex
	// holder is the session that holds the locks.
	holder *pgconn.PgConn
}

// Open announces a run on a server.
func Open(ctx context.Context, config *pgconn.Config) (*Cluster, error) {
	c := &Cluster{Config: config, run: rand.Int64(), idle: make(chan *pgconn.PgConn, workers)}
	for range workers {
		c.idle <- nil
	}
	var err error
	if c.holder, err = c.session(ctx); err != nil {
		return nil, err
	}
	rows, err := c.ask(ctx, `
		SELECT pg_advisory_lock($1),
			current_setting('fsync') = 'off' AND current_setting('server_version_num')::int >= 150000,
			least(current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
					- (SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL),
				CASE WHEN NOT rolsuper THEN nullif(rolconnlimit, -1) END)
		FROM pg_roles WHERE rolname = current_user`, decimal(c.run))
	if err != nil {
		_ = c.holder.Close(ctx)
		return nil, unreachable(ctx, config, err)
	}
	// Copying files is faster than logging them only if checkpoints are free.
	if rows[0][1] == "t" {
		c.strategy = " STRATEGY FILE_COPY"
	}
	free, _ := strconv.Atoi(rows[0][2])
	c.Budget = newBudget(free / 3)
	return c, nil
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (c *Cluster) session(ctx context.Context) (*pgconn.PgConn, error) {
	config := c.Config.Copy()
	config.RuntimeParams["application_name"] = "assay"
	conn, err := connect(ctx, config)
	if err != nil {
		return nil, unreachable(ctx, config, err)
	}
	if err := admin.Exec(ctx, conn, patience); err != nil {
		_ = conn.Close(ctx)
		return nil, unreachable(ctx, config, err)
	}
	return conn, nil
}

// ask runs a quick statement in the session that holds the locks.
func (c *Cluster) ask(ctx context.Context, sql string, parameters ...string) ([][]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectWait)
	defer cancel()
	return admin.Query(ctx, c.holder, sql, parameters...)
}

// work runs statements that may take long. Once begun, they are finished.
func (c *Cluster) work(ctx context.Context, statements ...string) (err error) {
	var conn *pgconn.PgConn
	select {
	case conn = <-c.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { c.idle <- conn }()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if conn == nil || conn.IsClosed() {
		if conn, err = c.session(ctx); err != nil {
			return err
		}
	}
	// The server would carry on with a statement whose client has left, and so
	// could create a database after the last sweep.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementWait)
	defer cancel()
	return admin.Exec(ctx, conn, statements...)
}

// Check says whether the server has been there since the run began.
func (c *Cluster) Check(ctx context.Context) error {
	if _, err := c.ask(ctx, "SELECT 1"); err != nil {
		return unreachable(ctx, c.Config, err)
	}
	return nil
}

// Connect opens a session for a test, as the run's own role. Only a refusal of
// the test's own start-up parameters comes back as the server gave it.
func (c *Cluster) Connect(ctx context.Context, config *pgconn.Config) (*pgconn.PgConn, error) {
	conn, err := connect(ctx, config)
	if err == nil {
		return conn, nil
	}
	switch (admin.State(err) + "08")[:2] {
	case "08", "28", "53", "57", "58", "XX":
		return nil, unreachable(ctx, config, err)
	}
	return nil, err
}

// Create copies a template to a database that goes with the run.
func (c *Cluster) Create(ctx context.Context, template string) (string, error) {
	database := name{ofRun, c.run, c.serial.Add(1)}.String()
	err := c.work(ctx, "CREATE DATABASE "+database+" TEMPLATE "+script.Name(template)+c.strategy)
	if state := admin.State(err); state == "42501" || state == "25006" {
		return "", event.Errorf(problem.Forbidden, "the PostgreSQL server at %s forbids CREATE DATABASE: %v", Address(c.Config), err).
			WithHelp(fmt.Sprintf("Run `ALTER ROLE %s CREATEDB` on a server that takes writes, or unset %s.", script.Name(c.Config.User), variable))
	}
	return database, err
}

// Drop ends a database's sessions and removes it, also after ctx has ended.
func (c *Cluster) Drop(ctx context.Context, database string) error {
	if _, ours := parseName(database); !ours {
		return fmt.Errorf("the database %q is not assay's", database)
	}
	return c.work(context.WithoutCancel(ctx), "DROP DATABASE IF EXISTS "+script.Name(database)+" WITH (FORCE)")
}

// rename ends a database's sessions, which would be in its way.
func (c *Cluster) rename(ctx context.Context, database string, to name) error {
	// The rename itself reports a session that this role may not end.
	_, _ = c.ask(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1 AND usename IS NOT NULL", database)
	return c.work(ctx, "ALTER DATABASE "+script.Name(database)+" RENAME TO "+to.String())
}

// Keep takes a database out of the run, and returns its new name.
func (c *Cluster) Keep(ctx context.Context, database string) (string, error) {
	kept := name{ofKept, rand.Int64(), 0}
	return kept.String(), c.rename(ctx, database, kept)
}

// Settings returns what ALTER DATABASE ... SET gave a template, since copies do
// not inherit it.
func (c *Cluster) Settings(ctx context.Context, template string) (map[string]string, error) {
	rows, err := c.ask(ctx, `
		SELECT split_part(setting, '=', 1), substr(setting, strpos(setting, '=') + 1)
		FROM pg_db_role_setting JOIN pg_database ON oid = setdatabase, unnest(setconfig) AS setting
		WHERE datname = $1 AND setrole = 0`, template)
	settings := make(map[string]string, len(rows))
	for _, row := range rows {
		settings[row[0]] = row[1]
	}
	return settings, err
}

// Close drops what is left of the run's databases, unless the whole server is
// about to go. It comes after every other call has returned.
func (c *Cluster) Close(drop bool) error {
	ctx := context.Background()
	var err error
	if drop {
		err = c.dropWhere(ctx, func(d database) bool { return d.kind == ofRun && d.lock == c.run })
	}
	err = errors.Join(err, c.holder.Close(ctx))
	for range workers {
		if conn := <-c.idle; conn != nil {
			_ = conn.Close(ctx)
		}
	}
	return err
}
