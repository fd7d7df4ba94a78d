package output

import (
	"regexp"
	"strings"
)

// crashStatus is the runtime's exit status after a panic or a fatal error.
const crashStatus = 2

const (
	timeoutHeadline = "panic: test timed out after "
	tracebackStart  = "\ngoroutine "
)

var (
	signalHeadline = regexp.MustCompile(`^SIG[A-Z]+: `)
	recoveredNote  = regexp.MustCompile(` \[recovered(, repanicked)?\]$`)
)

// crash is the report with which the runtime ended a process.
type crash struct {
	// offset is where the report starts in the output.
	offset  int
	text    string
	message string
	// timedOut says that -test.timeout expired, and running lists the tests that
	// testing named then.
	timedOut bool
	running  map[string]bool
	// hang says that no one goroutine is at fault.
	hang bool
	// recovered says that the panic was caught and raised again.
	recovered  bool
	goroutines []goroutine
}

// findCrash gives the report that ends the output, if one does. A report after
// which tests went on is only something that a test printed.
func findCrash(text string) *crash {
	offset := lastHeadline(text)
	if offset < 0 {
		return nil
	}
	report := text[offset:]
	// Parallel tests can get a line in until the runtime has stopped them all.
	if strings.LastIndexByte(report, Marker) > strings.LastIndex(report, tracebackStart) {
		return nil
	}
	c := &crash{offset: offset, text: withoutFraming(report)}
	heading, _, _ := strings.Cut(c.text, tracebackStart)
	c.goroutines = parseTraceback(c.text[len(heading):])
	if c.timedOut = strings.HasPrefix(heading, timeoutHeadline); c.timedOut {
		c.running = runningTests(heading)
		heading, _, _ = strings.Cut(strings.TrimPrefix(heading, "panic: "), "\n")
	}
	c.hang = c.timedOut || strings.HasPrefix(heading, "SIGQUIT") || strings.HasPrefix(heading, "fatal error: all goroutines are asleep")
	c.recovered, c.message = strings.Contains(heading, " [recovered"), crashMessage(heading)
	return c
}

// lastHeadline finds the last line that could open a report. One can start in
// the middle of a line, after text that lacked a newline.
func lastHeadline(text string) int {
	traceback := strings.LastIndex(text, tracebackStart)
	for end := len(text); end > 0; {
		start := strings.LastIndexByte(text[:end-1], '\n') + 1
		line := text[start:end]
		end = start
		if line[0] == '\t' || strings.HasPrefix(line, indent) || strings.Contains(line, errorStart+indent) {
			continue
		}
		if strings.HasPrefix(line, "SIG") && signalHeadline.MatchString(line) {
			return start
		}
		at := strings.Index(line, "panic: ")
		if fatal := strings.Index(line, "fatal error: "); at < 0 || fatal >= 0 && fatal < at {
			at = fatal
		}
		if at == 0 || at > 0 && start < traceback {
			return start + at
		}
	}
	return -1
}

func withoutFraming(text string) string {
	var b strings.Builder
	for {
		before, after, marked := strings.Cut(text, string(rune(Marker)))
		b.WriteString(before)
		if !marked {
			return b.String()
		}
		text = after
		if end := strings.IndexAny(after, "\n"+string(rune(Marker))); parseFraming(after[:end+1]).action != unknown {
			text = after[end+1:]
		}
	}
}

func runningTests(heading string) map[string]bool {
	running := map[string]bool{}
	for line := range strings.Lines(heading) {
		if name, _, _ := strings.Cut(strings.TrimLeft(line, "\t"), " ("); line[0] == '\t' {
			running[name] = true
		}
	}
	return running
}

// crashMessage drops what differs from run to run, and the repeat of a panic
// that testing recovered and raised again.
func crashMessage(heading string) string {
	for _, detail := range []string{"\n[signal ", "\nPC=", "\nruntime stack:"} {
		heading, _, _ = strings.Cut(heading, detail)
	}
	var panics []string
	for p := range strings.SplitSeq(clip(strings.TrimSpace(heading), messageLimit), "\n\tpanic: ") {
		p = strings.ReplaceAll(recoveredNote.ReplaceAllString(p, ""), "\n\t", "\n")
		if n := len(panics); n == 0 || p != strings.TrimPrefix(panics[n-1], "panic: ") {
			panics = append(panics, p)
		}
	}
	return strings.Join(panics, "\npanic: ")
}
