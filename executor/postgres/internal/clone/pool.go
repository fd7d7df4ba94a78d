// Package clone gives each test a copy of the template, as a private server or
// as a database on a shared one, and decides where each of its logins leads.
package clone

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/kept"
	"github.com/assay-build/assay/executor/postgres/internal/wire"
)

// Clone is one test's database.
type Clone interface {
	// Connect is a wire.Dialer. An error that is not a *pgconn.PgError says
	// that the server broke, unless ctx has ended.
	Connect(ctx context.Context, login wire.Login) (*pgconn.PgConn, error)
	// Check says whether the server broke. It spends time on that only if the
	// server hung up on the test.
	Check(ctx context.Context, hungUp bool) error
	// Keep saves the database from Remove: on its server, or as SQL in a file.
	Keep(ctx context.Context, file string) (kept.Place, error)
	Remove()
}

// Pool makes clones ahead of need, and removes them in the background.
type Pool struct {
	ctx     context.Context
	make    func(context.Context) (Clone, error)
	stock   func()
	made    chan made
	workers sync.WaitGroup
}

type made struct {
	clone Clone
	err   error
}

// NewPool makes nothing before the first Take, and from then on keeps ahead
// clones ready until ctx ends.
func NewPool(ctx context.Context, ahead int, create func(context.Context) (Clone, error)) *Pool {
	p := &Pool{ctx: ctx, make: create, made: make(chan made)}
	p.stock = sync.OnceFunc(func() {
		for range ahead {
			p.order()
		}
	})
	return p
}

func (p *Pool) order() {
	p.workers.Go(func() {
		clone, err := p.make(p.ctx)
		select {
		case p.made <- made{clone, err}:
		case <-p.ctx.Done():
			if err == nil {
				clone.Remove()
			}
		}
	})
}

// Take returns the first clone that is ready, and orders another.
func (p *Pool) Take() (Clone, error) {
	p.order()
	select {
	case m := <-p.made:
		// The first test does not compete with the spares for its own clone.
		if m.err == nil {
			p.stock()
		}
		return m.clone, m.err
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
}

// Return takes a clone back for removal.
func (p *Pool) Return(clone Clone) { p.workers.Go(clone.Remove) }

// Wait returns once the spare and the returned clones are gone. It comes after
// the pool's context has ended, and after every other call has returned.
func (p *Pool) Wait() { p.workers.Wait() }
