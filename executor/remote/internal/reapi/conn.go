package reapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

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
