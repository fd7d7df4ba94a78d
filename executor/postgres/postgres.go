// Package postgres gives each action a PostgreSQL database of its own, copied
// from a migrated template. Nothing is started, read or built until an action
// connects, so one that never does pays nothing and depends on nothing here.
//
// In a sandbox with namespaces, each action gets a private server. Otherwise,
// and whenever a URL names a server, it gets a database on a shared one.
//
// An error from this package, unless it is a context's, names the cause and the
// next step, and never holds a password.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/assay-build/assay/executor/postgres/internal/migration"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/sandbox"
)

// Options says where servers come from and what the template holds. Paths are
// absolute. Only Dir is required.
type Options struct {
	// Dir holds templates and kept databases between runs. It is made when it is
	// first needed, and runs may share it.
	Dir string
	// Sandbox is nil where there are no namespaces. Else it returns a sandbox of
	// that level, which runs the private servers and stays open until after
	// Close. It is called at most once.
	Sandbox func() (*sandbox.Sandbox, error)
	// Jobs is how many actions run at once. The default is the number of cores.
	Jobs int

	// URL names a running server to use instead of the machine's programs.
	URL string
	// Programs is the folder of postgres and initdb. The default is to search.
	Programs string
	// Settings configure the servers that are started here. On the server at URL
	// each session gets them, and the server must have those that no session can set.
	Settings map[string]string
	// Database is the name that actions are told. The default is "assay_test".
	Database string
	// Ports are served besides 5432 in an action's own network.
	Ports []int
	// Clock lets Lease.SetClock set the time of private servers.
	Clock bool

	// Migrations is a folder of SQL migrations, or one file with the schema.
	Migrations string
	// Migrator, if not nil, runs after any Migrations.
	Migrator *Migrator
	// Seed lists files of SQL that are applied last.
	Seed []string
}

// Migrator prepares the template by any means, usually with a command. A key is
// any text that changes whenever something that the migration used has changed.
type Migrator struct {
	// Key returns the key of an earlier Run whose inputs still hold, or "" if
	// there is none. It is called at most once.
	Key func(context.Context) (string, error)
	// Run migrates the database behind the lease, which it must not end, and
	// returns the key of what it really used. If its inputs changed meanwhile it
	// returns "", and then no later run finds the template or its identity. An
	// error becomes Result.Migration.
	Run func(context.Context, *Lease) (key string, err error)
}

// Provider hands out the databases of one run. It reads the migrations once, so
// the next run needs a new one. It is safe for concurrent use.
type Provider struct {
	options Options
	// ctx bounds the work that no single action owns, and ends with Close.
	ctx  context.Context
	stop context.CancelFunc

	bin        func() (programs.Bin, error)
	plan       func() plan
	described  *task[description]
	migrated   *task[string]
	supply     *task[*supply]
	unstored   atomic.Pointer[error]
	unrestored atomic.Pointer[error]

	mu     sync.Mutex
	leases map[*Lease]struct{}
	close  func() error
}

// Open touches no file and starts nothing.
func Open(options Options) *Provider {
	options.Database = cmp.Or(options.Database, "assay_test")
	if options.Jobs <= 0 {
		options.Jobs = runtime.GOMAXPROCS(0)
	}
	p := &Provider{options: options, leases: map[*Lease]struct{}{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.bin = sync.OnceValues(func() (programs.Bin, error) { return programs.Find(options.Programs) })
	p.plan = sync.OnceValue(func() plan {
		files, err := migration.Read(options.Migrations, options.Seed)
		return plan{files, files.Digest(), err}
	})
	p.described = newTask(p.describe)
	p.migrated = newTask(p.migratorKey)
	p.supply = newTask(p.openSupply)
	p.close = sync.OnceValue(p.shutDown)
	return p
}

// Available returns nil if a server can be had, or else says how to get one. It
// only looks for the programs: whether a named server answers is learnt later.
func (p *Provider) Available() error {
	if p.options.URL != "" {
		return nil
	}
	_, err := p.bin()
	return err
}

// Prepare builds the template now, and not when an action first connects. It returns
// the error that such an action would have met.
func (p *Provider) Prepare(ctx context.Context) error {
	_, err := p.supply.wait(ctx)
	return coded(ctx, err)
}

// Unstored says why a template could not be kept in Options.Dir, or is nil. The
// run has its databases all the same, and the next one builds the template again.
func (p *Provider) Unstored() error {
	if err := p.unstored.Load(); err != nil {
		return *err
	}
	return nil
}

// Close ends any leases that remain, stops every server, and drops every
// database but the template and those that were kept. Call it after ctrl-c too.
func (p *Provider) Close() error { return p.close() }

func (p *Provider) shutDown() error {
	p.mu.Lock()
	p.stop()
	leases := p.leases
	p.leases = nil
	p.mu.Unlock()
	for lease := range leases {
		lease.End(p.ctx, "")
		lease.release()
	}
	s := p.supply.finish()
	p.described.finish()
	p.migrated.finish()
	if s == nil {
		return nil
	}
	return s.close()
}

var errClosed = errors.New("the provider of databases is closed")

// task is work that starts when it is first wanted, and then runs to its end
// whoever stops waiting for it.
type task[T any] struct {
	work  func() (T, error)
	begin sync.Once
	done  chan struct{}
	value T
	err   error
}

func newTask[T any](work func() (T, error)) *task[T] {
	return &task[T]{work: work, done: make(chan struct{})}
}

func (t *task[T]) wait(ctx context.Context) (value T, err error) {
	t.begin.Do(func() {
		go func() {
			defer close(t.done)
			t.value, t.err = t.work()
		}()
	})
	select {
	case <-t.done:
		return t.value, t.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// finish waits for work that has begun, and keeps it from beginning otherwise.
func (t *task[T]) finish() T {
	t.begin.Do(func() {
		t.err = errClosed
		close(t.done)
	})
	<-t.done
	return t.value
}
