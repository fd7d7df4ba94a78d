package reapi

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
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
func (c *client) statusError(s *statuspb.Status) error {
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
	status, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(among, status.code)
}

// IsRefusal reports whether the server refused the client's login or rights.
func IsRefusal(err error) bool { return hasCode(err, codes.PermissionDenied, codes.Unauthenticated) }

// transient leaves out DeadlineExceeded: a second wait would double the bound.
func transient(err error) bool {
	return hasCode(err, codes.Unavailable, codes.ResourceExhausted, codes.Aborted, codes.Internal, codes.Unknown)
}

// retry repeats an idempotent call while its error may pass.
func (c *client) retry(ctx context.Context, server *conn, rpc func(context.Context) error) error {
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
func (c *client) backOff(ctx context.Context, attempt int, failure error) error {
	delay := firstBackoff << (attempt - 1)
	delay = delay/2 + rand.N(delay)
	if status, ok := errors.AsType[*statusError](failure); ok {
		if status.retryAfter > c.patience {
			return failure
		}
		delay = max(delay, status.retryAfter)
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
func (c *client) printable(text string) string {
	const limit = 300
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
