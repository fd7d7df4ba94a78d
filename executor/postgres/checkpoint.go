package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/clone"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/snapshot"
	"github.com/assay-build/assay/executor/postgres/internal/wire"
)

// checkpoint is the databases that an action has logged in to, as they were at one moment.
type checkpoint struct {
	mu    sync.Mutex
	clone clone.Clone
	// logins lead to each of them as the superuser. Two can lead to the same.
	logins []wire.Login
	// saved is nil without a checkpoint. Its keys are the server's names for the databases.
	saved map[string]saved
	// err is from a database that was first used after the checkpoint.
	err error
}

type saved struct {
	login wire.Login
	*snapshot.Snapshot
}

// Checkpoint notes the rows and sequences of the action's databases for Restore. One
// that it has yet to use is noted at the first login, so that nothing starts now.
//
// From then on gate is asked about each request: by a name such as "COMMIT" if that
// commits, and else by "". A session ends with a request that is not to arrive or not
// to be answered. A nil gate forgets the checkpoint.
func (l *Lease) Checkpoint(ctx context.Context, gate func(change string) (arrives, answered bool)) error {
	c := &l.checkpoint
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.saved, c.err = nil, nil; gate == nil {
		l.endpoint.SetGate(nil)
		return nil
	}
	c.saved = map[string]saved{}
	for _, login := range c.logins {
		if err := c.save(ctx, login); err != nil {
			return err
		}
	}
	l.endpoint.SetGate(&wire.Gate{Pass: gate, Writes: c.writes})
	return nil
}

// Interrupt ends the sessions that are in a transaction or wait for an answer.
func (l *Lease) Interrupt(ctx context.Context) error { return l.endpoint.Interrupt(ctx) }

// Restore interrupts, and then puts the databases back as they were at the checkpoint.
func (l *Lease) Restore(ctx context.Context) error {
	if err := l.Interrupt(ctx); err != nil {
		return err
	}
	c := &l.checkpoint
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.saved {
		if err := c.session(ctx, s.login, func(conn *pgconn.PgConn) error { return s.Restore(ctx, conn) }); err != nil {
			return fmt.Errorf("cannot put the database back: %w", err)
		}
	}
	return c.err
}

// note comes after a login has been accepted, and before its first request.
func (c *checkpoint) note(ctx context.Context, database clone.Clone, login wire.Login) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.logins, func(known wire.Login) bool { return known.Database == login.Database }) {
		return
	}
	login = wire.Login{User: server.Superuser, Database: login.Database, Created: login.Created}
	if c.clone, c.logins = database, append(c.logins, login); c.saved != nil && c.err == nil {
		c.err = c.save(context.WithoutCancel(ctx), login)
	}
}

func (c *checkpoint) save(ctx context.Context, login wire.Login) error {
	err := c.session(ctx, login, func(conn *pgconn.PgConn) error {
		rows, err := admin.Query(ctx, conn, "SELECT current_database()")
		if err != nil || c.saved[rows[0][0]].Snapshot != nil {
			return err
		}
		taken, err := snapshot.Take(ctx, conn)
		if err == nil {
			c.saved[rows[0][0]] = saved{login, taken}
		}
		return err
	})
	// The action may have dropped a database that it made.
	if err != nil && admin.State(err) != admin.NoSuchDatabase {
		return fmt.Errorf("cannot copy the database, to put it back later: %w", err)
	}
	return nil
}

func (c *checkpoint) session(ctx context.Context, login wire.Login, use func(*pgconn.PgConn) error) error {
	// A shared server counts a connection until its context ends.
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	conn, err := c.clone.Connect(ctx, login)
	if err != nil {
		return err
	}
	defer admin.HangUp(ctx, conn)
	return use(conn)
}

func (c *checkpoint) writes(function string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.saved {
		if slices.Contains(s.Volatile, function) {
			return true
		}
	}
	return false
}
