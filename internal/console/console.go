// Package console runs a command in a test's surroundings, and connects the user to it: by a terminal of
// the command's own, so that its keys and its size work there, or by a forwarded port.
package console

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// Terminal is a new terminal that mirrors the user's.
type Terminal struct {
	// File is the command's end.
	File *os.File

	own     *os.File
	before  *term.State
	resized chan os.Signal
	drained chan struct{}
}

// Open returns nil unless standard input and output are both a terminal. That one then passes every key on, until Close.
func Open() (*Terminal, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return nil, nil
	}
	own, file, err := pty.Open()
	if err != nil {
		return nil, err
	}
	t := &Terminal{File: file, own: own, resized: make(chan os.Signal, 1), drained: make(chan struct{})}
	if t.before, err = term.MakeRaw(int(os.Stdin.Fd())); err != nil {
		return nil, errors.Join(err, own.Close(), file.Close())
	}
	_ = pty.InheritSize(os.Stdin, file) // Programs then assume a size.
	signal.Notify(t.resized, syscall.SIGWINCH)
	go func() {
		for range t.resized {
			_ = pty.InheritSize(os.Stdin, own)
		}
	}()
	go func() { _, _ = io.Copy(own, os.Stdin) }()
	go func() {
		defer close(t.drained)
		_, _ = io.Copy(os.Stdout, own) // It ends with an error once the other end is closed.
	}()
	return t, nil
}

// Close shows what is left of the output, and gives the user's terminal back. A nil Terminal has nothing to close.
func (t *Terminal) Close() {
	if t == nil {
		return
	}
	signal.Stop(t.resized)
	close(t.resized)
	_ = t.File.Close()
	select {
	case <-t.drained:
	case <-time.After(time.Second): // A process that escaped holds the other end.
	}
	_, _ = t.own.Close(), term.Restore(int(os.Stdin.Fd()), t.before)
}
