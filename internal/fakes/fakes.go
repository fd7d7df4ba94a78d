// Package fakes is the outside world of one test process: providers that answer by
// http and https, a mail catcher, a clock, and crashes. It runs inside assay, and
// nothing of it starts until the process connects. Package assaytest is its client.
package fakes

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/fakes/openapi"
)

// The limits on what a process sends. The last is for all its requests and mail together.
const (
	bodyLimit  = 10 << 20
	totalLimit = 256 << 20
)

// Settings is what a process's world has in it.
type Settings struct {
	Fakes map[string]config.Fake
	Mail  config.Mail
	// Start is where the clock starts.
	Start time.Time
}

// Hosts returns the names that lead to the world, sorted.
func (s Settings) Hosts() (hosts []string) {
	for _, fake := range s.Fakes {
		hosts = append(hosts, fake.Host)
	}
	if s.Mail.Host != "" {
		hosts = append(hosts, s.Mail.Host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Ports returns those on which the fakes answer, sorted.
func (s Settings) Ports() (ports []int) {
	for _, fake := range s.Fakes {
		if ports = append(ports, 80, 443); fake.Port != 0 {
			ports = append(ports, fake.Port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Database is a process's database, as the clock and a crash need it.
type Database interface {
	// SetClock stops the database's clock at a time, or releases it for the zero time.
	SetClock(time.Time) error
	// Checkpoint notes the data, and from then on asks gate about each request. A nil gate ends that.
	Checkpoint(ctx context.Context, gate func(change string) (arrives, answered bool)) error
	// Interrupt ends the sessions that a crash would have ended with something undone.
	Interrupt(context.Context) error
	// Restore puts the data back as it was at the checkpoint.
	Restore(context.Context) error
}

// World is one process's. Set its exported fields, Attach it, and End it after the process.
type World struct {
	Settings
	// Authority gives the run's. It is called only if there are hosts.
	Authority func() (*Authority, error)
	// Contract returns the description of a fake that has an OpenAPI file.
	Contract func(fake string) (*openapi.Contract, error)
	// Database is nil if the process has none.
	Database Database

	mu sync.Mutex
	state
	// ctx is nil until something connects, and ends with the world.
	ctx  context.Context
	stop context.CancelFunc
	// busy counts the orders under way, which may be using the database.
	busy  sync.WaitGroup
	ended bool
	// web and smtp are nil until they are needed.
	web, smtp *queue
	// listeners are the host's ports, for a process without a network of its own.
	listeners map[string]net.Listener
	// unserved says why the fakes cannot be reached, or is "".
	unserved string

	now        time.Time
	lastScript int
	used       map[string]bool
	crash      *crash
	result     Result
}

// state is all that a crash test puts back.
type state struct {
	scripts  []script
	requests map[string][]Request
	replays  map[replayKey]replay
	messages []Message
	calls    []Call
	// size is the bytes in requests and messages.
	size int
}

func (s state) clone() state {
	s.scripts, s.messages, s.calls = slices.Clone(s.scripts), slices.Clone(s.messages), slices.Clone(s.calls)
	s.requests, s.replays = maps.Clone(s.requests), maps.Clone(s.replays)
	for name, requests := range s.requests {
		s.requests[name] = slices.Clip(requests)
	}
	return s
}

// enter readies the world for a connection, which it closes when the world ends.
// It returns nil if that has happened.
func (w *World) enter(conn net.Conn) net.Conn {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		_ = conn.Close()
		return nil
	}
	if w.ctx == nil {
		w.ctx, w.stop = context.WithCancel(context.Background())
		w.now, w.used, w.requests, w.replays = w.Start, map[string]bool{}, map[string][]Request{}, map[replayKey]replay{}
	}
	return &tied{conn, context.AfterFunc(w.ctx, func() { _ = conn.Close() })}
}

// tied is a connection that the world forgets once it is closed.
type tied struct {
	net.Conn
	untie func() bool
}

func (t *tied) Close() error {
	t.untie()
	return t.Conn.Close()
}

func (w *World) fail(code event.Code, test, message string) {
	w.result.Failures = append(w.result.Failures, Failure{code, test, message})
}

// End closes every connection, and says what happened.
func (w *World) End() Result {
	w.mu.Lock()
	w.ended = true
	for _, listener := range w.listeners {
		_ = listener.Close() // It only stops accepting.
	}
	if w.stop != nil {
		w.stop()
	}
	w.mu.Unlock()
	w.busy.Wait()

	w.mu.Lock()
	defer w.mu.Unlock()
	// A process that exited early has not ended its scripts.
	for _, s := range w.scripts {
		w.judge(s, true)
	}
	result := w.result
	result.Fakes, result.Calls = slices.Sorted(maps.Keys(w.used)), slices.Clone(w.calls)
	for _, m := range w.messages[max(len(w.messages)-shownCalls, 0):] {
		result.Mail = append(result.Mail, m.summary())
	}
	return result
}
