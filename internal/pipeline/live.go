package pipeline

import (
	"bytes"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/plan"
)

const (
	// liveAfter is how long a process's output is held back. A test that ends sooner is told in one piece.
	liveAfter = 100 * time.Millisecond
	// lineLimit bounds a line that waits for its end, and the output that is held back.
	lineLimit = 1 << 20
)

// lines passes on what is written to it in whole lines, in which secrets can be found.
type lines struct {
	mu      sync.Mutex
	take    func(line string)
	pending []byte
	held    bool
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending = append(l.pending, p...); len(l.pending) > lineLimit {
		l.held = false
	}
	if !l.held {
		end := bytes.LastIndexByte(l.pending, '\n') + 1
		if len(l.pending)-end > lineLimit {
			end += bytes.LastIndexByte(l.pending[end:], ' ') + 1 // A secret may go on, but no word of one is cut.
		}
		if end == 0 && len(l.pending) > 4*lineLimit {
			end = len(l.pending)
		}
		l.pass(end)
	}
	return len(p), nil
}

func (l *lines) pass(end int) {
	for line := range strings.Lines(string(l.pending[:end])) {
		l.take(line)
	}
	l.pending = append(l.pending[:0], l.pending[end:]...)
}

// release ends the holding back.
func (l *lines) release() {
	l.mu.Lock()
	l.held = false
	l.mu.Unlock()
	_, _ = l.Write(nil) // It cannot fail.
}

// close passes on the last line, unless all is still held back. It reports whether anything may have been passed on.
func (l *lines) close() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held {
		l.pass(len(l.pending))
	}
	l.pending = nil
	return !l.held
}

// follow returns what tells of a job's output as it is printed, and the function to call at its end.
func (r *run) follow(j *job, read func(string) []event.Line) (live *lines, end func()) {
	t := j.task
	// The verdict of a test's rest may yet be set aside.
	if t.Piece != nil && t.Piece.Only == "" && r.request.Live {
		return nil, func() {}
	}
	if alone := r.request.LiveIfAlone && r.plan.Count() == 1 && plan.Count(j.tests) == 1; read == nil || t.Together || !r.request.Live && !alone {
		return nil, func() {}
	}
	live = &lines{held: !j.live, take: func(text string) {
		for _, line := range read(t.Env.Secrets.Redact(text)) {
			test, owned := j.tests[0], false
			for _, other := range j.tests {
				if strings.HasPrefix(line.Owner+"/", other.Name+"/") {
					test, owned = other, true
				}
			}
			if !owned {
				line.Owner, line.Action = "", ""
			}
			if test.Listed() {
				r.tally.tell(event.Printed{Test: t.Describe(test), Line: line})
			}
		}
	}}
	timer := time.AfterFunc(liveAfter, live.release)
	return live, func() {
		timer.Stop()
		j.live = live.close()
	}
}
