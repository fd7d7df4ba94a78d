// Package remote shares results through, and runs jobs on, a cluster that speaks
// the Remote Execution API, version 2. It is only a client: the cluster keeps
// the cache and schedules the work.
//
// An error from a Cluster, unless it is a context's, is the cluster's fault and
// says nothing of any action. It never holds a header's value.
package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
	"github.com/assay-build/assay/executor/remote/internal/shelf"
	"github.com/assay-build/assay/executor/remote/internal/stage"
)

const defaultTimeout = 10 * time.Second

// ErrBusy is in the error for a job that a sound cluster had no room for.
var ErrBusy = reapi.ErrBusy

// Options says where a cluster is and how to log in.
type Options struct {
	// Cache and Executor are grpc://HOST:PORT, grpcs://HOST:PORT for TLS, or
	// unix:PATH. A host is reached through HTTPS_PROXY, if that is set. Cache holds
	// a job's inputs too, and is the executor if it is empty.
	Cache, Executor string
	Instance        string
	// Platform holds the properties that choose a worker.
	Platform map[string]string
	// TLS is nil for the system's authorities and no client certificate.
	TLS *tls.Config
	// Headers go with every call.
	Headers map[string]string
	// Credentials, if not nil, gives further headers for the server at an address. It is
	// called again once they expire, or the server refuses them.
	Credentials func(ctx context.Context, address string) (headers map[string][]string, expires time.Time, err error)
	// ThroughWorkers lets a client that may not write the action cache find what ShareThroughWorkers
	// has left. That trusts whoever can run an action. WorkerFolder is one that the workers keep.
	ThroughWorkers bool
	WorkerFolder   string
	// Timeout is how long a call may go without progress. The default is 10 s.
	Timeout time.Duration
}

// Cluster is a cluster as one run sees it. It connects when it is first needed.
// Once it has failed to answer, every call returns that error at once, so a run
// waits for it only once. It is safe for concurrent use.
type Cluster struct {
	client *reapi.Client
	shelf  *shelf.Shelf
	// relay is nil unless results may go through workers.
	relay    *shelf.Relay
	files    fileCache
	packer   stage.Packer
	platform map[string]string
	timeout  time.Duration

	connecting sync.Mutex
	offer      *reapi.Capabilities
	// checked says that the executor takes jobs.
	checked bool
	// alive ends with the cluster's first failure, which is its cause.
	alive context.Context
	fail  context.CancelCauseFunc
}

// Open checks the options and connects to nothing.
func Open(o Options) (*Cluster, error) {
	c := &Cluster{platform: o.Platform, timeout: cmp.Or(o.Timeout, defaultTimeout)}
	var err error
	c.client, err = reapi.New(reapi.Options{
		Cache: o.Cache, Executor: o.Executor, Instance: o.Instance, TLS: o.TLS, Headers: o.Headers, Credentials: o.Credentials, Patience: c.timeout,
	})
	if err != nil {
		return nil, err
	}
	if c.shelf = shelf.New(c.client); o.ThroughWorkers && o.Executor != "" {
		c.relay = &shelf.Relay{Shelf: c.shelf, Instance: o.Instance, Platform: o.Platform, Folder: o.WorkerFolder}
	}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	return c, nil
}

// Close ends the connections. No call may be under way.
func (c *Cluster) Close() {
	c.fail(errors.New("the connection to the cluster is closed"))
	c.client.Close()
}

// Address names the cluster as its errors do.
func (c *Cluster) Address() string { return c.client.Address() }

// Describe connects, and says in a line what the cluster offers.
func (c *Cluster) Describe(ctx context.Context) (text string, err error) {
	err = c.use(ctx, c.timeout, func(ctx context.Context) error {
		text = c.client.Address() + ", version " + c.offer.Version + " of the API"
		if c.offer.Zstd {
			text += ", with zstd"
		}
		if !c.offer.Writable {
			text += ", which takes no results from this client"
		}
		// Some servers describe themselves to anyone, and check the login only here.
		_, err := c.client.Result(ctx, reapi.NewBlob([]byte("assay")).Digest)
		return err
	})
	return text, err
}

// passing is an error that leaves the cluster in use.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// use runs work on the connected cluster. A limit above zero bounds its time.
func (c *Cluster) use(caller context.Context, limit time.Duration, work func(context.Context) error) error {
	if c.alive.Err() != nil {
		return context.Cause(c.alive)
	}
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()
	err := c.connect(ctx)
	if err == nil {
		if limit > 0 {
			ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("it is too slow: it has not finished in %s", limit.Round(100*time.Millisecond)))
			defer cancel()
		}
		err = work(ctx)
	}
	switch {
	case err == nil:
		return nil
	case caller.Err() != nil:
		return caller.Err()
	case c.alive.Err() != nil:
		return context.Cause(c.alive)
	}
	err = fmt.Errorf("%s: %w", c.client.Address(), err)
	if errors.As(err, new(passing)) || errors.Is(err, reapi.ErrDamaged) || errors.Is(err, ErrBusy) {
		return err
	}
	c.fail(err)
	return context.Cause(c.alive)
}

func (c *Cluster) connect(ctx context.Context) error {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	if c.offer != nil {
		return nil
	}
	offer, err := c.client.Connect(ctx)
	if err == nil {
		c.offer = &offer
	}
	return err
}

// A slow cluster gets the timeout and this much for each key and each byte.
const (
	timePerKey  = 5 * time.Millisecond
	timePerByte = 4 * time.Microsecond
)

// Find offers accept the results that lie under each key, newest first, until
// it takes one. It calls accept from one goroutine. A result whose blob was
// evicted is not offered. What was offered is sound even if Find then fails.
func (c *Cluster) Find(ctx context.Context, keys []actions.Key, accept func(key int, run actions.Run) bool) error {
	limit, taken := c.timeout+time.Duration(len(keys))*timePerKey, make([]bool, len(keys))
	once := func(key int, run actions.Run) bool {
		taken[key] = taken[key] || accept(key, run)
		return taken[key]
	}
	err := c.use(ctx, limit, func(ctx context.Context) error { return c.shelf.Find(ctx, keys, once) })
	if err != nil || c.relay == nil || c.offer.Writable || !slices.Contains(taken, false) {
		return err
	}
	if err := c.use(ctx, 0, c.relay.Load); err != nil {
		return err
	}
	return c.use(ctx, limit, func(ctx context.Context) error { return c.relay.Find(ctx, keys, once) })
}

// Writable connects, and reports whether the cluster offers to take results from this client.
func (c *Cluster) Writable(ctx context.Context) (bool, error) {
	err := c.use(ctx, 0, func(context.Context) error { return nil })
	return err == nil && c.offer.Writable, err
}

// ShareThroughWorkers is Share for a cluster that is not Writable. It takes a few actions, however many the runs.
func (c *Cluster) ShareThroughWorkers(ctx context.Context, runs []actions.Run) error {
	if c.relay == nil {
		return c.Share(ctx, runs)
	}
	return c.use(ctx, 0, func(ctx context.Context) error {
		if err := c.relay.Put(ctx, runs); err != nil {
			return passing{err}
		}
		return nil
	})
}

// Share puts results in the cluster's action cache, where a key keeps its few
// most recent. A run that failed, or has no trace, is not uploaded: it
// withdraws the results that it contradicts.
func (c *Cluster) Share(ctx context.Context, runs []actions.Run) error {
	limit := c.timeout
	for _, run := range runs {
		limit += 2 * timePerKey
		for _, file := range run.Result.Files {
			limit += time.Duration(len(file.Data)) * timePerByte
		}
	}
	return c.use(ctx, limit, func(ctx context.Context) error {
		if !c.offer.Writable {
			return passing{errors.New("it takes no results from this client")}
		}
		err := c.shelf.Put(ctx, runs)
		if reapi.IsRefusal(err) {
			return passing{fmt.Errorf("it takes no results from this client: %w", err)}
		}
		return err
	})
}
