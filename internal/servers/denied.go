package servers

import (
	"context"
	"errors"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/sandbox"
)

// grace lets a process that takes a refused login for an answer end by itself, so
// that what it used is known.
const grace = 500 * time.Millisecond

var errDenied = errors.New("its database cannot be made")

// untilDenied ends a context soon after the process has asked for a database that cannot
// be made, since many would try again until their timeout. finished releases the context,
// and reports whether it ended for that reason.
func untilDenied(ctx context.Context, lease *postgres.Lease) (_ context.Context, finished func() bool) {
	if lease == nil {
		return ctx, func() bool { return false }
	}
	ctx, stop := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-lease.Denied():
			time.AfterFunc(grace, func() { stop(errDenied) })
		case <-ctx.Done():
		}
	}()
	return ctx, func() bool {
		stop(nil)
		return errors.Is(context.Cause(ctx), errDenied)
	}
}

// killed completes the outcome of a process that was stopped.
func killed(outcome executor.Outcome) executor.Outcome {
	outcome.Outcome = sandbox.Outcome{ExitCode: -1, Signal: "SIGKILL", Duration: time.Since(outcome.Started), Unobserved: errDenied.Error()}
	return outcome
}
