// Package service puts a lazy, private endpoint in front of any server. Nothing
// starts until an action connects. Then the server runs in a sandbox of its own,
// under a supervisor that passes connections in and ends it politely.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/sandbox"
)

// outputLimit is how much of the end of a server's output is kept.
const outputLimit = 64 << 10

// Lease is one action's claim to a server.
type Lease struct {
	// Port is where the action connects, if it has a network of its own.
	Port int
	// Command is the server's. {port} in its Args stands for the port that it
	// must listen on, and its program is looked for on its PATH. It may change
	// until the last call of Attach.
	Command sandbox.Command
	Sandbox *sandbox.Sandbox
	// Scratch is a folder for the lease's own.
	Scratch string

	listener net.Listener
	relays   sync.WaitGroup

	mu sync.Mutex
	// command is a copy of Command, for the goroutines that serve connections.
	command sandbox.Command
	closed  bool
	server  *server
}

// server is a lease's running supervisor.
type server struct {
	// folder is open, so that the socket has a short name however deep it lies.
	folder  *os.File
	control net.Conn
	cancel  context.CancelFunc
	ended   chan struct{}
	output  tail
	outcome sandbox.Outcome
	err     error
}

// Attach makes the server reachable from a command that will run at level, and
// returns the port. Without a network of its own, that is a free one of the host,
// the same for every command.
func (l *Lease) Attach(command *sandbox.Command, level sandbox.Level) (port int, err error) {
	l.mu.Lock()
	l.command = l.Command
	l.mu.Unlock()
	if level == sandbox.Namespaces && !command.Network {
		command.Endpoints = append(slices.Clip(command.Endpoints), sandbox.Endpoint{Ports: []int{l.Port}, Serve: l.serve})
		return l.Port, nil
	}
	if l.listener == nil {
		if l.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return 0, err
		}
		go l.accept()
	}
	command.Reachable = append(slices.Clip(command.Reachable), l.listener.Addr().String())
	return l.listener.Addr().(*net.TCPAddr).Port, nil
}

func (l *Lease) accept() {
	for {
		conn, err := l.listener.Accept()
		if err != nil {
			return
		}
		go l.serve(conn)
	}
}

func (l *Lease) serve(client net.Conn) {
	l.mu.Lock()
	if l.server == nil && !l.closed {
		l.server = l.start()
	}
	var (
		conn net.Conn
		err  = net.ErrClosed
	)
	if !l.closed && l.server.control != nil {
		if conn, err = l.server.dial(); err == nil {
			l.relays.Add(1)
			defer l.relays.Done()
		}
	}
	l.mu.Unlock()
	if err != nil {
		_ = client.Close() // End says why the server is not there.
		return
	}
	relay(client, conn)
}

func (l *Lease) start() *server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &server{cancel: cancel, ended: make(chan struct{})}
	command, err := l.supervised(s)
	if err != nil {
		s.err = err
		close(s.ended)
		return s
	}
	go func() {
		defer close(s.ended)
		s.outcome, s.err = l.Sandbox.Run(ctx, command)
	}()
	for {
		if conn, err := s.dial(); err == nil {
			s.control = conn
			return s
		}
		select {
		case <-s.ended:
			return s
		case <-time.After(time.Millisecond):
		}
	}
}

// supervised returns the command that runs the server under this very program.
func (l *Lease) supervised(s *server) (sandbox.Command, error) {
	command, port := l.command, l.Port
	self, err := os.Executable()
	if err != nil {
		return command, err
	}
	dir, err := os.MkdirTemp(l.Scratch, "service")
	if err != nil {
		return command, err
	}
	if s.folder, err = os.Open(dir); err != nil {
		return command, err
	}
	if l.Sandbox.Level() != sandbox.Namespaces || command.Network {
		if port, err = freePort(); err != nil {
			return command, err
		}
	}
	role := superviseArg
	if l.Sandbox.Level() == sandbox.None {
		role = decoyArg
	}
	command.Args = []string{self, role, dir, strconv.Itoa(port)}
	for _, arg := range l.command.Args {
		command.Args = append(command.Args, strings.ReplaceAll(arg, "{port}", strconv.Itoa(port)))
	}
	command.Readable, command.Shared = append(slices.Clip(command.Readable), self), append(slices.Clip(command.Shared), dir)
	command.Output = &s.output
	return command, nil
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func (s *server) dial() (net.Conn, error) { return net.Dial("unix", socketIn(s.folder)) }

// Result is what became of a lease.
type Result struct {
	// Started says that the action connected. The other fields are set only then.
	Started bool
	// Outcome leaves out what the supervisor itself read.
	Outcome sandbox.Outcome
	Output  string
	// Failure says how the server ended, if not well. The action has then failed.
	Failure string
	// Broken says that the server could not be run. The action has no verdict.
	Broken error
}

// End stops the server, after the action has ended. If ctx ends it is killed.
func (l *Lease) End(ctx context.Context) Result {
	if l.listener != nil {
		_ = l.listener.Close() // It only stops accepting.
	}
	l.mu.Lock()
	s := l.server
	l.closed = true
	l.mu.Unlock()
	if s == nil {
		return Result{}
	}
	defer context.AfterFunc(ctx, s.cancel)()
	defer s.cancel()
	if s.control != nil {
		_ = s.control.Close() // That is the order to stop.
	}
	<-s.ended
	l.relays.Wait()
	result := Result{Started: true, Outcome: s.outcome, Output: string(s.output), Broken: s.err}
	if s.folder != nil {
		result.Broken = errors.Join(result.Broken, s.folder.Close(), os.RemoveAll(s.folder.Name()))
	}
	if self, err := os.Executable(); err == nil {
		result.Outcome.Accesses = slices.DeleteFunc(result.Outcome.Accesses, func(a sandbox.Access) bool {
			return a.Path == self || a.Ops == sandbox.Stat && strings.HasPrefix(self, a.Path+string(filepath.Separator))
		})
	}
	if s.outcome.ExitCode != 0 {
		result.Failure = fmt.Sprintf("exited with status %d", s.outcome.ExitCode)
	}
	return result
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 2*outputLimit {
		*t = append((*t)[:0], (*t)[len(*t)-outputLimit:]...)
	}
	return len(p), nil
}

// relay copies both ways, passing on each side's end of writing, until the
// server's side ends. It closes both.
func relay(client, server net.Conn) {
	go func() {
		_, _ = io.Copy(server, client) // An error ends the stream as its end does.
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(client, server)
	_, _ = client.Close(), server.Close()
}
