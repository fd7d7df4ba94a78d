package postgres

import (
	"errors"
	"sync"
	"time"

	"github.com/assay-build/assay/executor/postgres/internal/clone"
	"github.com/assay-build/assay/executor/postgres/internal/server"
)

// clock is the time that an action has set for a database that it may not have yet.
type clock struct {
	mu    sync.Mutex
	now   time.Time
	clone clone.Clone
}

// ClockProblem says why databases cannot follow SetClock although Options.Clock asks for it, or is nil.
func (p *Provider) ClockProblem() error {
	if !p.options.Clock {
		return nil
	} else if p.mode() != private {
		return errors.New("only a private server's now() can follow the clock: that needs sandbox level namespaces, and no ASSAY_TEST_DATABASE_URL")
	}
	_, err := server.FindFaketime()
	return err
}

// SetClock stops the database's clock at a time. The zero time gives it the real one again.
// Without Options.Clock it does nothing.
func (l *Lease) SetClock(now time.Time) error {
	if err := l.provider.ClockProblem(); err != nil || !l.provider.options.Clock {
		return err
	}
	l.clock.mu.Lock()
	defer l.clock.mu.Unlock()
	l.clock.now = now
	return clone.SetClock(l.clock.clone, now)
}

// follow comes before each login.
func (c *clock) follow(database clone.Clone) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.clone != nil
	if c.clone = database; known || c.now.IsZero() {
		return nil
	}
	return clone.SetClock(database, c.now)
}
