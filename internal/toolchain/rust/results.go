package rust

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// patterns read the harness's text. Its JSON is unstable, and asking for it would
// change how a compiler that the test starts behaves.
var patterns = sync.OnceValue(func() (p struct{ summary, ignored, panicked, values, frame, compiler, cause *regexp.Regexp }) {
	p.summary = regexp.MustCompile(`test result: (ok|FAILED)\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured; \d+ filtered out`)
	p.ignored = regexp.MustCompile(`(?m)\.\.\. ignored, (.*)$`)
	p.panicked = regexp.MustCompile(`(?s)thread '([^\n]*)'(?: \(\d+\))? panicked at ([^\n]+):(\d+):\d+:\n(.*?)(?:\nstack backtrace:\n((?: +[^\n]*\n)*)|\nnote: run with |\n\n|\n?$)`)
	p.values = regexp.MustCompile("(?s)^(assertion `left == right` failed.*?)\n  left: (.*)\n right: (.*)$")
	p.frame = regexp.MustCompile(`(?m)^ +\d+: (.*)\n +at (.+):(\d+):\d+$`)
	p.compiler = regexp.MustCompile(`(?m)^(error(?:\[\w+\])?: .*)\n *--> (.+):(\d+):\d+$`)
	p.cause = regexp.MustCompile(`(?m)(Error: .*)$|^(?:note: )?(test did not panic as expected|panic did not contain expected string|Test (?:compiled successfully|executable succeeded), but [^.]*)`)
	return p
})

// reading is what it takes to read the output of one unit's tests.
type reading struct {
	kind, root, dir string
	// source makes a path of the compiler's absolute.
	source func(string) string
	// filtered says that the user's own arguments may leave the test out.
	filtered bool
}

func (r reading) result(test toolchain.Test, outcome toolchain.Outcome) (result toolchain.Result, complete bool) {
	text := string(outcome.Output)
	result = toolchain.Result{
		Verdict: event.Verdict{Name: test.Name, Status: event.Passed, DurationMS: outcome.Duration.Milliseconds()},
		File:    test.File, Line: test.Line, Output: text,
	}
	v := &result.Verdict
	if r.kind == plain {
		if outcome.ExitCode != 0 {
			v.Status, v.Failure = event.Failed, r.failure(test, text, "it ended with status "+strconv.Itoa(outcome.ExitCode))
		}
		return result, outcome.ExitCode >= 0
	}
	// The test itself may print a summary, of a child's, before the harness does.
	summaries := patterns().summary.FindAllStringSubmatch(text, -1)
	if summaries == nil {
		return result, false
	}
	last := summaries[len(summaries)-1]
	switch passed, failed, ignored := adapter.Number(last[2])+adapter.Number(last[5]), adapter.Number(last[3]), adapter.Number(last[4]); {
	case failed > 0 || last[1] != "ok":
		v.Status, v.Failure = event.Failed, r.failure(test, text, "it failed")
		return result, true
	case passed > 0:
	case ignored > 0:
		v.Status, v.SkipReason = event.Skipped, "ignored"
		if match := patterns().ignored.FindStringSubmatch(text); match != nil {
			v.SkipReason = match[1]
		}
	case r.filtered:
		v.Status, v.SkipReason = event.Skipped, "the arguments after -- leave it out"
	default:
		return result, false
	}
	return result, outcome.ExitCode == 0
}

func (r reading) failure(test toolchain.Test, text, otherwise string) *event.Failure {
	f := &event.Failure{Code: event.AssertionFailed, Message: otherwise, File: test.File, Line: test.Line}
	if match := patterns().compiler.FindStringSubmatch(text); match != nil && r.kind == doc {
		f.Code, f.Message, f.File, f.Line = event.BuildFailed, match[1], r.source(match[2]), adapter.Number(match[3])
		return f
	}
	if panics := patterns().panicked.FindAllStringSubmatch(text, -1); panics != nil {
		// An earlier panic was caught, or was another thread's.
		r.describePanic(f, panics[len(panics)-1])
	}
	if match := patterns().cause.FindStringSubmatch(text); match != nil && f.Message == otherwise {
		f.Message = cmp.Or(match[1], match[2])
	} else if match != nil && match[2] != "" {
		f.Message = match[2] + ": " + f.Message
	}
	return f
}

func (r reading) describePanic(f *event.Failure, match []string) {
	f.Message = match[4]
	if values := patterns().values.FindStringSubmatch(f.Message); values != nil {
		// Rust has no rule, but most people put the expected value on the right.
		f.Message, f.Actual, f.Expected = values[1], &values[2], &values[3]
	} else if !strings.HasPrefix(f.Message, "assertion ") {
		f.Code = event.Fault
	}
	for _, frame := range patterns().frame.FindAllStringSubmatch(match[5], -1) {
		// A backtrace spells paths from the working folder.
		if path := workspace.Path(r.dir, frame[2]); workspace.Within(r.root, path) && adapter.Exists(path) {
			f.Frames = append(f.Frames, event.Frame{Function: frame[1], File: path, Line: adapter.Number(frame[3])})
		}
	}
	switch path := r.source(match[2]); {
	case r.kind == doc && path == f.File:
		// The line counts what rustdoc wrapped around the example.
	case workspace.Within(r.root, path) && adapter.Exists(path):
		f.File, f.Line = path, adapter.Number(match[3])
	case f.Frames != nil:
		f.File, f.Line = f.Frames[0].File, f.Frames[0].Line
	}
}
