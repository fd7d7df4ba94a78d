package reapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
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

// call gives rpc a context that carries the headers. Its error is a
// *statusError, the cause of the context's end, or rpc's own.
func (c *client) call(ctx context.Context, rpc func(context.Context) error) error {
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, c.headers))
	defer cancel()
	err := rpc(ctx)
	s, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && time.Now().After(deadline) {
		<-ctx.Done() // The server may notice first, and only this side knows the cause.
	}
	return cmp.Or(context.Cause(ctx), c.statusError(s.Proto()))
}

// callPatiently is call, but gives up once the server has been quiet for too long.
func (c *client) callPatiently(ctx context.Context, server *conn, rpc func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for wait := c.patience; wait > 0; wait = c.patience - server.traffic.quiet() {
			if sleep(ctx, wait) != nil {
				return
			}
		}
		cancel(fmt.Errorf("deadline exceeded: no answer for %s", c.patience))
	}()
	return c.call(ctx, rpc)
}

// unary calls a generated method with patience, and retries it.
func unary[Request, Response any](ctx context.Context, c *client, server *conn,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (response Response, err error) {
	err = c.retry(ctx, server, func(ctx context.Context) (err error) {
		response, err = method(ctx, request)
		return err
	})
	return response, err
}
