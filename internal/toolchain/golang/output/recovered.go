package output

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// panicked returns the user's calls that led to a panic, from a stack that was printed as it was recovered.
func (r *reader) panicked(stack string) []event.Frame {
	calls := parseGoroutine(stack).stack
	at := slices.IndexFunc(calls, func(c stackCall) bool { return c.function == "panic" })
	if at < 0 {
		return nil
	}
	return r.places.frames(calls[at:])
}

// recovered explains a message that ends in such a stack, as a testify suite's does. It is nil for any other.
func (r *reader) recovered(message string) *event.Failure {
	text, stack, _ := strings.Cut(message, "\ngoroutine ")
	frames := r.panicked(stack)
	if frames == nil {
		return nil
	}
	f := &event.Failure{Code: event.Fault, Message: clip(strings.TrimSpace(text), messageLimit)}
	r.places.setFrames(f, frames)
	return f
}
