// Package reapi is a client of the Remote Execution API, from version 2.0 on.
// No other package knows gRPC or the protocol's messages.
package reapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// Options says where a cluster is. Cache holds the blobs, as in Bazel.
type Options struct {
	Cache, Executor, Instance string
	TLS                       *tls.Config
	Headers                   map[string]string
	// Credentials may be nil.
	Credentials Credentials
	// Patience is how long a call may go without progress.
	Patience time.Duration
}

// Client is all that assay asks of a cluster. It is safe for concurrent use.
// The first call that reaches the cluster must be Connect.
type Client struct {
	// executor is nil if there is none, and is cache if one server does both.
	cache, executor *conn
	instance        string
	patience        time.Duration
	headers         metadata.MD
	credentials     Credentials
	offer           Capabilities
	// noBatchRead says that the server turned out to lack or refuse BatchReadBlobs.
	noBatchRead atomic.Bool
	// timeoutLimit is nil until the executor refuses a timeout. Zero leaves it to the server.
	timeoutLimit atomic.Pointer[time.Duration]
	// executing counts the actions that are known to be on workers.
	executing atomic.Int32

	mu sync.Mutex
	// secrets are what no message may repeat, longest first.
	secrets []string
	// uploads holds the blobs that the server has or is being sent.
	uploads map[Digest]*upload
}

// New checks the options and connects to nothing. An error repeats no secret.
func New(o Options) (*Client, error) {
	for part := range strings.SplitSeq(o.Instance, "/") {
		if slices.Contains(strings.Fields("blobs uploads actions actionResults operations capabilities compressed-blobs"), part) {
			return nil, fmt.Errorf("the protocol does not allow %q in an instance name", part)
		}
	}
	c := &Client{instance: o.Instance, patience: o.Patience, credentials: o.Credentials, uploads: map[Digest]*upload{}}
	err := c.setHeaders(o.Headers)
	if err == nil {
		c.cache, err = newConn(cmp.Or(o.Cache, o.Executor), o.TLS, o.Patience)
	}
	if err != nil {
		return nil, err
	} else if o.Executor == "" {
		return c, nil
	}
	if c.executor, err = newConn(o.Executor, o.TLS, o.Patience); err != nil {
		_ = c.cache.Close()
		return nil, err
	} else if c.executor.address == c.cache.address {
		_ = c.executor.Close()
		c.executor = c.cache
	}
	return c, nil
}

func (c *Client) setHeaders(headers map[string]string) error {
	c.headers = metadata.MD{}
	for name, value := range headers {
		if err := c.addHeader(c.headers, name, value); err != nil {
			return err
		}
	}
	// Version 2.0 servers refuse a call without RequestMetadata.
	invocation := newUUID()
	c.headers.Set("build.bazel.remote.execution.v2.requestmetadata-bin", string(marshal(&repb.RequestMetadata{
		ToolDetails: &repb.ToolDetails{ToolName: "assay"}, ToolInvocationId: invocation, CorrelatedInvocationsId: invocation,
	})))
	return nil
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It cannot fail.
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (c *Client) oneServer() bool { return c.executor == nil || c.executor == c.cache }

// Address names the servers.
func (c *Client) Address() string {
	if c.oneServer() {
		return c.cache.address
	}
	return c.cache.address + " and " + c.executor.address
}

// Close ends the connections. No call may be under way.
func (c *Client) Close() {
	if _ = c.cache.Close(); !c.oneServer() {
		_ = c.executor.Close()
	}
}

// batchCeiling is for servers that announce no limit. Buildbarn's examples refuse a message over 2 MiB.
const batchCeiling = 1 << 20

// Capabilities is what a cluster offers.
type Capabilities struct {
	// Version is the highest that the cache speaks.
	Version string
	// Writable says that this client may update the action cache.
	Writable bool
	// Zstd says that blobs can travel compressed.
	Zstd bool
	// OneServer says that the executor, if there is one, is the cache's server.
	OneServer bool

	zstdBatches           bool
	batchLimit, blobLimit int64
}

// Connect asks what the cluster offers, and fails if that is not enough.
func (c *Client) Connect(ctx context.Context) (Capabilities, error) {
	answer, err := c.capabilities(ctx, c.cache)
	if err != nil {
		return Capabilities{}, err
	}
	cache, high := answer.GetCacheCapabilities(), answer.GetHighApiVersion()
	if !slices.Contains(cache.GetDigestFunctions(), repb.DigestFunction_SHA256) {
		return Capabilities{}, errors.New("it has no cache that takes SHA-256 digests")
	}
	c.offer = Capabilities{
		Version:     fmt.Sprintf("%d.%d", high.GetMajor(), high.GetMinor()),
		Writable:    cache.GetActionCacheUpdateCapabilities().GetUpdateEnabled(),
		Zstd:        slices.Contains(cache.GetSupportedCompressors(), repb.Compressor_ZSTD),
		OneServer:   c.oneServer(),
		zstdBatches: slices.Contains(cache.GetSupportedBatchUpdateCompressors(), repb.Compressor_ZSTD),
		batchLimit:  batchCeiling, blobLimit: cache.GetMaxCasBlobSizeBytes(),
	}
	if limit := cache.GetMaxBatchTotalSizeBytes(); limit > 0 {
		c.offer.batchLimit = min(limit, batchCeiling)
	}
	return c.offer, nil
}

func (c *Client) capabilities(ctx context.Context, server *conn) (*repb.ServerCapabilities, error) {
	answer, err := unary(ctx, c, server, repb.NewCapabilitiesClient(server).GetCapabilities, &repb.GetCapabilitiesRequest{InstanceName: c.instance})
	if low := answer.GetLowApiVersion().GetMajor(); err == nil && low > 2 {
		err = fmt.Errorf("it needs version %d of the Remote Execution API, and assay speaks version 2", low)
	}
	return answer, err
}

// ErrNoExecutor says that a server is only a cache.
var ErrNoExecutor = errors.New("it does not execute actions")

// CheckExecutor fails unless the executor takes this client's actions.
func (c *Client) CheckExecutor(ctx context.Context) error {
	if c.executor == nil {
		return ErrNoExecutor
	}
	answer, err := c.capabilities(ctx, c.executor)
	switch execution := answer.GetExecutionCapabilities(); {
	case err != nil:
		return err
	case !execution.GetExecEnabled():
		return ErrNoExecutor
	case execution.GetDigestFunction() != repb.DigestFunction_SHA256 && !slices.Contains(execution.GetDigestFunctions(), repb.DigestFunction_SHA256):
		return fmt.Errorf("%w with SHA-256 digests", ErrNoExecutor)
	}
	return nil
}

const (
	// messageLimit bounds what one answer can make assay allocate.
	messageLimit = 64 << 20
	// window lets a whole batch come in one round trip. gRPC's own starts at 64 KiB.
	window = 4 << 20
)

// conn leads to one server. It connects on the first call, and again whenever
// the connection is lost.
type conn struct {
	*grpc.ClientConn
	// address is the server's URL, which holds no credentials.
	address string
	traffic *traffic
	login   login
}

// newConn follows Bazel: an address without a scheme means TLS. An error does
// not repeat the address, which may hold a secret by mistake.
func newConn(address string, config *tls.Config, patience time.Duration) (*conn, error) {
	c := &conn{traffic: &traffic{TransportCredentials: insecure.NewCredentials()}}
	c.traffic.progress.Store(&time.Time{})
	var target url.URL
	if socket, ok := strings.CutPrefix(address, "unix:"); ok && socket != "" {
		socket, err := filepath.Abs(socket)
		if err != nil {
			return nil, err
		}
		c.address, target = "unix:"+socket, url.URL{Scheme: "unix", Path: socket}
	} else {
		u, err := parseURL(address)
		if err != nil {
			return nil, err
		}
		port := "80"
		if u.Scheme == "grpcs" {
			port, c.traffic.TransportCredentials = "443", credentials.NewTLS(config)
		}
		// The dialer resolves the host's name, or the proxy does.
		c.address, target = u.Scheme+"://"+u.Host, url.URL{Scheme: "passthrough", Path: "/" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))}
	}
	var err error
	c.ClientConn, err = grpc.NewClient(target.String(),
		grpc.WithTransportCredentials(c.traffic), grpc.WithUserAgent("assay"), grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(messageLimit)),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(transfers*window),
		// A call fails at once between two dials, so they come sooner than its retries.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: firstBackoff / 4, Multiplier: 1.5, MaxDelay: time.Second}, MinConnectTimeout: 2 * patience,
		}))
	return c, err
}

func parseURL(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") && address != "unix:" {
		address = "grpcs://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "grpc" && u.Scheme != "grpcs":
		return nil, errors.New("the address must be grpc://HOST:PORT, grpcs://HOST:PORT or unix:PATH")
	case u.User != nil:
		return nil, errors.New("the address cannot hold a login: pass it in a header")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the address cannot have a path or a query: the instance name is a setting of its own")
	}
	return u, nil
}

// progressStep is how many bytes count as progress. Pings alone take hours to add up to it.
const progressStep = 16 << 10

// traffic notes when bytes last moved to or from a server, so that one large
// message on a slow line is not taken for silence. It wraps the credentials,
// because a dialer of our own would turn off gRPC's support for proxies.
type traffic struct {
	credentials.TransportCredentials
	bytes    atomic.Int64
	progress atomic.Pointer[time.Time]
}

func (t *traffic) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return t.TransportCredentials.ClientHandshake(ctx, authority, countedConn{raw, t})
}

func (t *traffic) count(n int, err error) (int, error) {
	if t.bytes.Add(int64(n)) >= progressStep {
		t.bytes.Store(0)
		t.progress.Store(new(time.Now()))
	}
	return n, err
}

// quiet is the time since the last progress.
func (t *traffic) quiet() time.Duration { return time.Since(*t.progress.Load()) }

type countedConn struct {
	net.Conn
	traffic *traffic
}

func (c countedConn) Read(b []byte) (int, error)  { return c.traffic.count(c.Conn.Read(b)) }
func (c countedConn) Write(b []byte) (int, error) { return c.traffic.count(c.Conn.Write(b)) }
