package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/clone"
	"github.com/assay-build/assay/executor/postgres/internal/kept"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/wire"
	"github.com/assay-build/assay/internal/event"
)

const (
	// longWait is longer than a server that is ready takes to accept a login.
	longWait = 500 * time.Millisecond
	// crashWait lets a server notice a crash, which the session's client sees first.
	crashWait = time.Second

	readsFiles = " has the PostgreSQL server read a file or run a program"
)

// Lease is one action's claim to a database, which is made when it connects.
type Lease struct {
	provider *Provider
	endpoint *wire.Endpoint
	database *task[leased]
	// denied is closed by deny.
	denied chan struct{}
	deny   func()

	checkpoint checkpoint
	clock      clock

	mu       sync.Mutex
	listener net.Listener
	ended    bool
	// asked, served, left and leftLate record what became of logins.
	asked, served, left, leftLate bool
	broken                        error

	end, released sync.Once
	result        Result
}

type leased struct {
	clone                clone.Clone
	identity, unobserved string
	// pool takes the clone back. A template under construction has none.
	pool *clone.Pool
}

// Result is what became of a lease. Store the action's result only if none of
// Migration, Broken, GaveUp and Unobserved is set.
type Result struct {
	// Connected says that the action tried to log in.
	Connected bool
	// Identity is what the action depends on if it got a database: see
	// Provider.Identity.
	Identity string
	// Migration says that the project's migrations or seeds are at fault. The
	// action has failed, whatever it made of the refused connection.
	Migration error
	// Broken says that the server, or assay, failed the action. It has no verdict.
	Broken error
	// GaveUp says that the action stopped waiting for its database, so that its
	// verdict may rest on the delay. The template is ready for a second try.
	GaveUp bool
	// Unobserved, if not empty, says what Identity fails to cover.
	Unobserved string

	// Errors are the server's last few to the action, and Statements the action's
	// last few, oldest first.
	Errors, Statements []string
	// Kept is the id of the kept database, and NotKept why there is none although
	// one was asked for.
	Kept    string
	NotKept error
}

// Lease starts nothing. Attach it to the action's command, and End it after
// that has run.
func (p *Provider) Lease() *Lease {
	lease := newLease(p, func() (leased, error) {
		s, err := p.supply.wait(p.ctx)
		if err != nil {
			return leased{}, err
		}
		database, err := s.pool.Take()
		return leased{database, s.identity, s.unobserved, s.pool}, err
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		p.leases[lease] = struct{}{}
	} else {
		lease.database.finish()
	}
	return lease
}

func newLease(p *Provider, obtain func() (leased, error)) *Lease {
	l := &Lease{provider: p, database: newTask(obtain), denied: make(chan struct{})}
	l.deny = sync.OnceFunc(func() { close(l.denied) })
	l.endpoint = wire.New(l.dial)
	return l
}

// Denied is closed once the action has asked for a database that cannot be made. End
// will report Migration or Broken whatever it does next, so it may as well be stopped.
func (l *Lease) Denied() <-chan struct{} { return l.denied }

func (l *Lease) dial(ctx context.Context, login wire.Login) (*pgconn.PgConn, error) {
	start := time.Now()
	var conn *pgconn.PgConn
	database, err := l.database.wait(ctx)
	if err == nil {
		conn, err = l.connect(ctx, database.clone, login)
	} else {
		// What the server said to assay is not its answer to this login.
		if err = problem.Coded(err); ctx.Err() == nil {
			l.deny()
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked = true
	switch {
	case ctx.Err() != nil:
		l.left, l.leftLate = true, l.leftLate || time.Since(start) > longWait
	case err == nil || errors.As(err, new(*pgconn.PgError)):
		l.served = true
	case l.broken == nil:
		l.broken = err
	}
	return conn, located(err)
}

func (l *Lease) connect(ctx context.Context, database clone.Clone, login wire.Login) (*pgconn.PgConn, error) {
	if err := l.clock.follow(database); err != nil {
		return nil, err
	}
	conn, err := database.Connect(ctx, login)
	if err == nil {
		l.checkpoint.note(ctx, database, login)
	}
	return conn, err
}

// located puts a migration's file and line where the action's own output shows them.
func located(err error) error {
	var d event.Diagnostic
	if !errors.As(err, &d) || d.File == "" {
		return err
	}
	if d.Line > 0 {
		return fmt.Errorf("%s:%d: %s", d.File, d.Line, d.Message)
	}
	return fmt.Errorf("%s: %s", d.File, d.Message)
}

// End closes the action's connections, gives its database up, and says what
// happened. If keep is not empty, the database is kept under that name, such as
// a failed test's. Later calls return the same result.
func (l *Lease) End(ctx context.Context, keep string) Result {
	l.end.Do(func() {
		l.result = l.conclude(ctx, keep)
		// Else the database may be yet to come, and Close releases it.
		if ctx.Err() == nil {
			l.release()
		}
	})
	return l.result
}

// release gives the database back, once. Close does not get past it meanwhile.
func (l *Lease) release() {
	l.released.Do(func() {
		if database := l.database.finish(); database.clone != nil && database.pool != nil {
			database.pool.Return(database.clone)
		}
		l.provider.mu.Lock()
		defer l.provider.mu.Unlock()
		delete(l.provider.leases, l)
	})
}

func (l *Lease) conclude(ctx context.Context, keep string) Result {
	l.mu.Lock()
	l.ended = true
	if l.listener != nil {
		_ = l.listener.Close()
	}
	l.mu.Unlock()
	log := l.endpoint.Close()
	// No login is under way from here on.
	if !l.asked {
		return Result{}
	}
	result := Result{Connected: true, Errors: log.Errors, Statements: log.Statements}
	database, err := l.database.wait(ctx)
	if event.Diagnose(err).Code == problem.Migration {
		result.Migration = problem.Quote(err)
		return result
	} else if err != nil {
		result.Broken = coded(ctx, err)
		return result
	}
	result.Identity, result.Unobserved = database.identity, database.unobserved
	if log.ReadsFiles {
		result.Unobserved = "a statement" + readsFiles
	} else if log.Incomplete {
		result.Unobserved = "a statement is too long to tell whether it" + readsFiles
	}
	result.GaveUp = l.leftLate || l.left && !l.served
	if log.Vanished {
		select {
		case <-time.After(crashWait):
		case <-ctx.Done():
		}
	}
	if err = database.clone.Check(ctx, log.HungUp || l.broken != nil); err == nil {
		err = l.broken
	}
	if result.Broken = coded(ctx, err); result.Broken == nil && keep != "" {
		save := func(file string) (kept.Place, error) { return database.clone.Keep(ctx, file) }
		if result.Kept, err = l.provider.shelf().Add(keep, save); err != nil {
			result.NotKept = event.Warnf(problem.NotKept, "the database of %s could not be kept: %v", keep, err)
		}
	}
	return result
}
