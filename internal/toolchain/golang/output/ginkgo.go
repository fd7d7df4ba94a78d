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
	ginkgoSpec    = adapter.Pattern(`^\s*(?:\[It\] )?(\S.*:\d+)$`)
	ginkgoPlace   = adapter.Pattern(`(?m)^  In \[.*?\] at: (.+:\d+) @.*`)
)

// specs gives each spec that failed in a test's text as a subtest, named by its containers' texts and its own.
func (r *reader) specs(test, text string) (failed []event.Verdict) {
	if !strings.Contains(text, "Running Suite: ") {
		return nil
	}
	repeats := map[string]int{}
	for block := range strings.SplitSeq(ansi.Strip(text), ginkgoRule) {
		if name, f := r.spec(block); f != nil {
			if repeats[name]++; repeats[name] > 1 {
				name += fmt.Sprintf("#%02d", repeats[name]-1)
			}
			failed = append(failed, event.Verdict{Name: test + "/" + name, Status: event.Failed, Failure: f})
		}
	}
	return failed
}

func (r *reader) spec(block string) (name string, _ *event.Failure) {
	heading, place := ginkgoHeading().FindStringSubmatch(block), ginkgoPlace().FindStringSubmatchIndex(block)
	if heading == nil || place == nil {
		return "", nil
	}
	// A timeline before the message has such a line too.
	starts := ginkgoMessage().FindAllStringIndex(block[:place[0]], -1)
	if starts == nil {
		return "", nil
	}
	f, message := &event.Failure{Code: event.AssertionFailed}, block[starts[len(starts)-1][1]:place[0]]
	at, _ := parsePosition(block[place[2]:place[3]])
	r.places.find(at).mark(f)
	if value, stack, ok := strings.Cut(block[place[1]:], "\n  Full Stack Trace\n"); ok && strings.HasPrefix(message, "Test Panicked") {
		f.Code, message = event.Fault, "panic: "+strings.TrimSpace(value)
		r.places.setFrames(f, r.places.frames(parseGoroutine(stack).stack))
	}
	text := clip(strings.TrimSpace(heading[1]), sourceLimit)
	f.Message = clip(text+"\n"+strings.TrimSpace(strings.ReplaceAll(message, "\n  ", "\n")), messageLimit)
	// Under the heading stand the place of the node that failed and, if that is another, the spec's.
	_, places, _ := strings.Cut(block, heading[0]+"\n")
	places, _, _ = strings.Cut(places, "\n\n")
	for line := range strings.SplitSeq(places, "\n") {
		if match := ginkgoSpec().FindStringSubmatch(line); match != nil {
			at, _ := parsePosition(match[1])
			if declared := r.places.find(at); strings.HasSuffix(declared.file, "_test.go") {
				f.Spec = &event.Frame{Function: text, File: declared.file, Line: declared.line}
			}
		}
	}
	return strings.Join(strings.Fields(strings.Replace(text, "[It] ", "", 1)), "_"), f
}
