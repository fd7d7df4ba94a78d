package wire

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/assay-build/assay/executor/postgres/internal/script"
)

// Gate decides the fate of each request, so that a client can be cut off at a chosen commit.
type Gate struct {
	// Pass gets a name for a request that commits, and "" for any other. A session ends
	// with the first request that does not arrive, or is not answered.
	Pass func(change string) (arrives, answered bool)
	// Writes reports whether a function of that name can write.
	Writes func(function string) bool
}

// SetGate applies to every session from its next request on. nil lets everything pass.
func (e *Endpoint) SetGate(gate *Gate) { e.gate.Store(gate) }

func (e *Endpoint) admitsLogin() bool {
	gate := e.gate.Load()
	if gate == nil {
		return true
	}
	arrives, _ := gate.Pass("")
	return arrives
}

// progress is where a session stands.
type progress struct {
	gate *atomic.Pointer[Gate]
	// inTransaction and waiting say that its end would undo something, or hurry it.
	inTransaction, waiting atomic.Bool
	// unanswered says that the server's next answer is to be lost.
	unanswered atomic.Bool
	// counted says that a commit was found since the last Sync. What lies between two is one round trip.
	counted bool
}

// admit asks the gate about a request that runs sql, which may be empty.
func (c *conversation) admit(sql string) {
	c.waiting.Store(true)
	gate := c.gate.Load()
	if gate == nil || c.unanswered.Load() {
		return
	}
	change := ""
	for _, statement := range script.Split(sql) {
		switch effect, name := script.EffectOf(statement.Text, gate.Writes); {
		case effect == script.Begins, effect == script.RollsBack:
			c.inTransaction.Store(effect == script.Begins)
		case effect == script.Commits:
			c.inTransaction.Store(false)
			change = name
		case effect == script.Writes && !c.inTransaction.Load() && change == "":
			change = "COMMIT of " + name
		}
	}
	if c.counted {
		change = ""
	}
	c.counted = c.counted || change != ""
	arrives, answered := gate.Pass(change)
	c.requests.stopped = c.requests.stopped || !arrives
	c.unanswered.Store(!answered)
}

// ready takes the server's ReadyForQuery.
func (c *conversation) ready(status []byte) {
	if c.unanswered.Load() {
		c.left.Store(true)
		c.replies.stopped = true
		return
	}
	c.inTransaction.Store(string(status) != "I")
	c.waiting.Store(false)
}

// openSession is a session that Interrupt can end.
type openSession struct {
	client net.Conn
	ended  chan struct{}
}

// track lists a session until the function that it returns is called.
func (e *Endpoint) track(c *conversation, client net.Conn) func() {
	s := openSession{client, make(chan struct{})}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.open[c] = s
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.open, c)
		close(s.ended)
	}
}

// Interrupt ends each session that is in a transaction or waits for an answer, and
// returns once the server has let go of them. Idle ones stay, so that pools need not notice.
func (e *Endpoint) Interrupt(ctx context.Context) error {
	var busy []openSession
	e.mu.Lock()
	for c, s := range e.open {
		if c.inTransaction.Load() || c.waiting.Load() {
			c.left.Store(true)
			busy = append(busy, s)
		}
	}
	e.mu.Unlock()
	for _, s := range busy {
		_ = s.client.Close() // The relay passes that on.
	}
	for _, s := range busy {
		select {
		case <-s.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
