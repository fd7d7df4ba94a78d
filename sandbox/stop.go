package sandbox

import (
	"context"
	"errors"
	"syscall"
	"time"
)

// stopGrace is how long a command may take to act on the signal of a Stop.
const stopGrace = 5 * time.Second

// Stop is a cause with which to end the context of Run. The command's process group gets
// the signal, and is killed only if it has not ended within a few seconds.
type Stop struct{ Signal syscall.Signal }

func (s Stop) Error() string { return "stopped by the signal " + s.Signal.String() }

// Unwrap makes it a cancellation like any other.
func (Stop) Unwrap() error { return context.Canceled }

// stopSignal returns the signal that ctx asks for, or 0.
func stopSignal(ctx context.Context) syscall.Signal {
	stop, _ := errors.AsType[Stop](context.Cause(ctx))
	return stop.Signal
}
