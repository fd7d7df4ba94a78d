package reapi

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
)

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
func (t *traffic) quiet() time.Duration {
	var last time.Time
	if p := t.progress.Load(); p != nil {
		last = *p
	}
	return time.Since(last)
}

type countedConn struct {
	net.Conn
	traffic *traffic
}

func (c countedConn) Read(b []byte) (int, error)  { return c.traffic.count(c.Conn.Read(b)) }
func (c countedConn) Write(b []byte) (int, error) { return c.traffic.count(c.Conn.Write(b)) }
