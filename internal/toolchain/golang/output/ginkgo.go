package output

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// Ginkgo reports its specs itself, each between two rules, and then fails the test with no message.
const ginkgoRule = "\n------------------------------\n"

var (
	ginkgoHeading = adapter.Pattern(`(?m)^(?:•|\[\w+\]) \[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED)\].*\n(.*)`)
	ginkgoMessage = adapter.Pattern(`(?m)^  \[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED)\] `)
	ginkgoPlace   = adapter.Pattern(`(?m)^  In \[.*?\] at: (.+:\d+) @.*`)
)

// ginkgo places a failure at the first spec that failed, and adds the others to its message. It is nil if none did.
func (r *reader) ginkgo(text string) (first *event.Failure) {
	if !strings.Contains(text, "Running Suite: ") {
		return nil
	}
	for block := range strings.SplitSeq(ansi.Strip(text), ginkgoRule) {
		switch f := r.spec(block); {
		case f != nil && first == nil:
			first = f
		case f != nil && len(first.Message) < messageLimit:
			first.Message += fmt.Sprintf("\n\n%s:%d: %s", f.File, f.Line, f.Message)
		}
	}
	if first != nil {
		first.Message = clip(first.Message, messageLimit)
	}
	return first
}

func (r *reader) spec(block string) *event.Failure {
	heading, place := ginkgoHeading().FindStringSubmatch(block), ginkgoPlace().FindStringSubmatchIndex(block)
	if heading == nil || place == nil {
		return nil
	}
	// A timeline before the message has such a line too.
	starts := ginkgoMessage().FindAllStringIndex(block[:place[0]], -1)
	if starts == nil {
		return nil
	}
	f, message := &event.Failure{Code: event.AssertionFailed}, block[starts[len(starts)-1][1]:place[0]]
	at, _ := parsePosition(block[place[2]:place[3]])
	r.places.find(at).mark(f)
	if value, stack, ok := strings.Cut(block[place[1]:], "\n  Full Stack Trace\n"); ok && strings.HasPrefix(message, "Test Panicked") {
		f.Code, message = event.Fault, "panic: "+strings.TrimSpace(value)
		r.places.setFrames(f, r.places.frames(parseGoroutine(stack).stack))
	}
	f.Message = strings.TrimSpace(heading[1]) + "\n" + strings.TrimSpace(strings.ReplaceAll(message, "\n  ", "\n"))
	return f
}
