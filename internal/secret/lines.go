package secret

import (
	"bytes"
	"strings"
	"sync"
)

// lineLimit bounds a line that waits for its end, and the output that is held back.
const lineLimit = 1 << 20

// Lines redacts a stream. It waits for the end of each line, as a write can stop within a secret.
type Lines struct {
	mu      sync.Mutex
	take    func(line string)
	pending []byte
	held    bool
}

// Lines returns a writer that gives each line to take. If held is set, it gives none before Release, or before there are very many.
func (s *Set) Lines(held bool, take func(line string)) *Lines {
	return &Lines{held: held, take: func(line string) { take(s.Redact(line)) }}
}

func (l *Lines) Write(p []byte) (int, error) {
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

func (l *Lines) pass(end int) {
	for line := range strings.Lines(string(l.pending[:end])) {
		l.take(line)
	}
	l.pending = append(l.pending[:0], l.pending[end:]...)
}

// Release ends the holding back.
func (l *Lines) Release() {
	l.mu.Lock()
	l.held = false
	l.mu.Unlock()
	_, _ = l.Write(nil) // It cannot fail.
}

// End passes on the last line, unless all is still held back. It reports whether anything may have been passed on.
func (l *Lines) End() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held {
		l.pass(len(l.pending))
	}
	l.pending = nil
	return !l.held
}
