package reapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// attempts and firstBackoff make a server that is down cost under a second.
const (
	attempts     = 4
	firstBackoff = 80 * time.Millisecond
)

// statusError is a status other than OK. Its message holds no header's value.
type statusError struct {
	code    codes.Code
	message string
	// retryAfter is the delay that the server asked for, if any.
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	name := strings.ToLower(strings.ReplaceAll(code.Code(e.code).String(), "_", " "))
	return strings.TrimSuffix(name+": "+e.message, ": ")
}

// statusError returns nil for OK.
func (c *Client) statusError(s *statuspb.Status) error {
	if codes.Code(s.GetCode()) == codes.OK {
		return nil
	}
	var retry errdetails.RetryInfo
	for _, detail := range s.GetDetails() {
		_ = detail.UnmarshalTo(&retry) // Other kinds of detail leave it as it is.
	}
	return &statusError{codes.Code(s.GetCode()), c.printable(s.GetMessage()), retry.GetRetryDelay().AsDuration()}
}

func hasCode(err error, among ...codes.Code) bool {
	s, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(among, s.code)
}

// IsRefusal reports whether the server refused the client's login or rights.
func IsRefusal(err error) bool { return hasCode(err, codes.PermissionDenied, codes.Unauthenticated) }

// transient leaves out DeadlineExceeded: a second wait would double the bound.
func transient(err error) bool {
	return hasCode(err, codes.Unavailable, codes.ResourceExhausted, codes.Aborted, codes.Internal, codes.Unknown)
}

// call gives rpc a context that carries the headers. Its error is a
// *statusError, the cause of the context's end, or rpc's own.
func (c *Client) call(ctx context.Context, server *conn, rpc func(context.Context) error) error {
	headers, err := c.headersFor(ctx, server)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, headers))
	defer cancel()
	began := time.Now()
	if err = rpc(ctx); status.Code(err) == codes.Unauthenticated && server.login.renew(began) {
		return c.call(ctx, server, rpc)
	}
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
func (c *Client) callPatiently(ctx context.Context, server *conn, rpc func(context.Context) error) error {
	if _, err := c.headersFor(ctx, server); err != nil { // The wait for credentials is not the server's silence.
		return err
	}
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
	return c.call(ctx, server, rpc)
}

// unary calls a generated method with patience, and retries it.
func unary[Request, Response any](ctx context.Context, c *Client, server *conn,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (response Response, err error) {
	err = c.retry(ctx, server, func(ctx context.Context) (err error) {
		response, err = method(ctx, request)
		return err
	})
	return response, err
}

// retry repeats an idempotent call while its error may pass.
func (c *Client) retry(ctx context.Context, server *conn, rpc func(context.Context) error) error {
	for attempt := 1; ; attempt++ {
		err := c.callPatiently(ctx, server, rpc)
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
	delay = delay/2 + rand.N(delay)
	if s, ok := errors.AsType[*statusError](failure); ok {
		if s.retryAfter > c.patience {
			return failure
		}
		delay = max(delay, s.retryAfter)
	}
	return sleep(ctx, delay)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// printable makes a server's words one short line, without the headers' values:
// a server may quote the key that it refuses.
func (c *Client) printable(text string) string {
	const limit = 300
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
