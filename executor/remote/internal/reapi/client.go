// Package reapi is a client of the Remote Execution API, from version 2.0 on.
// Field numbers are those of remote_execution.proto, bytestream.proto and
// operations.proto; the tests check them against code generated from those.
package reapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/executor/remote/internal/rpc"
	"github.com/assay-build/assay/executor/remote/internal/wire"
)

const (
	service = "/build.bazel.remote.execution.v2."
	// attempts and firstBackoff make a server that is down cost under a second.
	attempts     = 4
	firstBackoff = 80 * time.Millisecond
)

// Options says where a cluster is. Cache holds the blobs, as in Bazel.
type Options struct {
	Cache, Executor, Instance string
	TLS                       *tls.Config
	Headers                   map[string]string
	// Patience is how long a call may go without progress.
	Patience time.Duration
}

// Client is safe for concurrent use. Its first call must be Connect.
type Client struct {
	cache, executor *rpc.Conn
	instance        string
	patience        time.Duration
	// invocation names the client's calls and uploads.
	invocation string
	offer      Capabilities

	mu sync.Mutex
	// uploads holds the blobs that the server has or is being sent.
	uploads map[Digest]*upload
	// noBatchRead says that the server turned out to lack BatchReadBlobs.
	noBatchRead bool
}

// New checks the options and connects to nothing.
func New(o Options) (*Client, error) {
	for part := range strings.SplitSeq(o.Instance, "/") {
		if slices.Contains(strings.Fields("blobs uploads actions actionResults operations capabilities compressed-blobs"), part) {
			return nil, fmt.Errorf("the protocol does not allow %q in an instance name", part)
		}
	}
	c := &Client{instance: o.Instance, patience: o.Patience, invocation: newUUID(), uploads: map[Digest]*upload{}}
	// Version 2.0 servers refuse a call without RequestMetadata.
	metadata := wire.Message{}.Add(1, wire.Message{}.AddText(1, "assay")).AddText(3, c.invocation).AddText(4, c.invocation)
	open := func(address string) (*rpc.Conn, error) {
		conn, err := rpc.New(address, o.TLS, o.Headers, o.Patience)
		if err == nil {
			conn.SetBinary("build.bazel.remote.execution.v2.requestmetadata-bin", metadata)
		}
		return conn, err
	}
	var err error
	if c.cache, err = open(cmp.Or(o.Cache, o.Executor)); err != nil || o.Executor == "" {
		return c, err
	}
	if c.executor, err = open(o.Executor); err == nil && c.executor.Address == c.cache.Address {
		c.executor = c.cache
	}
	return c, err
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It cannot fail.
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// OneServer reports whether the cache's server is the only one.
func (c *Client) OneServer() bool { return c.executor == nil || c.executor == c.cache }

// Address names the servers.
func (c *Client) Address() string {
	if c.OneServer() {
		return c.cache.Address
	}
	return c.cache.Address + " and " + c.executor.Address
}

// Printable makes text from the cluster fit for a message.
func (c *Client) Printable(text string) string { return c.cache.Printable(text) }

// Close ends the connections. No call may be under way.
func (c *Client) Close() {
	if c.cache.Close(); c.executor != nil {
		c.executor.Close()
	}
}

// request starts a message whose first field is the instance name.
func (c *Client) request() wire.Message { return wire.Message{}.AddText(1, c.instance) }

// transient leaves out DeadlineExceeded: a second wait would double the bound.
func transient(err error) bool {
	return slices.Contains([]rpc.Code{rpc.Unavailable, rpc.ResourceExhausted, rpc.Aborted, rpc.Internal, rpc.Unknown}, rpc.CodeOf(err))
}

// retry repeats an idempotent step while its error may pass.
func (c *Client) retry(ctx context.Context, step func() error) error {
	for attempt := 1; ; attempt++ {
		err := step()
		if attempt == attempts || !transient(err) {
			return err
		}
		if err := c.backOff(ctx, attempt, err); err != nil {
			return err
		}
	}
}

// backOff waits after a failed attempt. It returns failure if the server asks
// for a longer wait than the client has patience for.
func (c *Client) backOff(ctx context.Context, attempt int, failure error) error {
	delay := firstBackoff << (attempt - 1)
	delay = delay/2 + mathrand.N(delay)
	if status, ok := errors.AsType[*rpc.Error](failure); ok {
		if status.RetryAfter > c.patience {
			return failure
		}
		delay = max(delay, status.RetryAfter)
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Client) call(ctx context.Context, conn *rpc.Conn, method string, request wire.Message) (answer wire.Message, err error) {
	err = c.retry(ctx, func() (err error) {
		answer, err = conn.Call(ctx, service+method, request)
		return err
	})
	return answer, err
}
