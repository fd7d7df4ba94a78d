package service

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	superviseArg = "--supervise-service"
	// decoyArg starts a decoy, which starts a supervisor with behindArg.
	decoyArg, behindArg = "--shield-service", "--supervise-shielded-service"
	socketName          = "socket"

	// startLimit bounds the wait for a server to listen, which may include its
	// build. stopLimit bounds the wait for it to end when asked.
	startLimit, stopLimit = 2 * time.Minute, 5 * time.Second
	// drainLimit lets a server finish with the connections that an action left.
	drainLimit = 200 * time.Millisecond
	// wrapperLimit is how long the first process has SIGTERM to itself.
	wrapperLimit = 200 * time.Millisecond
)

// Init takes over the process if it is a service's supervisor. Call it early in main.
func Init() {
	if len(os.Args) < 5 {
		return
	}
	var (
		status int
		err    error
	)
	switch os.Args[1] {
	case decoyArg:
		status, err = decoy(os.Args[2:])
	case superviseArg, behindArg:
		status, err = supervise(os.Args[2], os.Args[3], os.Args[4:], os.Args[1] == behindArg)
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "assay:", err)
		status = 1
	}
	os.Exit(status)
}

// decoy stands in for a supervisor where there is no sandbox. There an interrupt,
// or assay's death, kills just one process group, with no chance to end the
// server's. The supervisor is outside that group, and sees its input close.
func decoy(args []string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, append([]string{behindArg}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return 0, err
	}
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// supervisor runs beside a server, inside its sandbox.
type supervisor struct {
	port string
	// relays counts the open connections. One may begin during a drain, which a WaitGroup forbids.
	relays atomic.Int32
	// asked says that the server has been told to stop.
	asked atomic.Bool
	// firstEnded is closed when the process that the command started has ended.
	firstEnded chan struct{}
	// failed gets the first reason to give up on the server.
	failed chan error
}

// supervise returns the first status of the server's processes that is not a
// success. The first connection to its socket carries nothing: its end is the
// order to stop.
func supervise(dir, port string, args []string, behindDecoy bool) (int, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return 0, err
	}
	listener, err := net.Listen("unix", socketIn(folder))
	if err != nil {
		return 0, err
	}
	if behindDecoy {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // Any end is the decoy's.
			_ = listener.Close()                 // Accept fails, and that kills the server.
		}()
	}
	control, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(adoptOrphans(), folder.Close(), cmd.Start()); err != nil {
		return 0, err
	}
	group := -cmd.Process.Pid
	defer func() { _ = syscall.Kill(group, syscall.SIGKILL) }() // There may be none left.

	s := &supervisor{port: port, failed: make(chan error, 1), firstEnded: make(chan struct{})}
	go s.accept(listener)
	status := make(chan int, 1)
	go func() { status <- s.reap(cmd.Process.Pid) }()
	go func() {
		_, _ = io.Copy(io.Discard, control) // Any end is the order.
		s.drain()
		s.terminate(cmd.Process.Pid)
		time.Sleep(stopLimit)
		s.fail(fmt.Errorf("the service did not end within %s of SIGTERM", stopLimit))
	}()
	select {
	case code := <-status:
		s.drain()
		return code, nil
	case err := <-s.failed:
		return 0, err
	}
}

func (s *supervisor) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

func (s *supervisor) drain() {
	for start := time.Now(); s.relays.Load() > 0 && time.Since(start) < drainLimit; {
		time.Sleep(time.Millisecond / 4)
	}
}

// terminate sends each process one SIGTERM, and lets the first act on it before the others.
// Otherwise a wrapper such as `go run` could collect the server's status, and die with it.
func (s *supervisor) terminate(first int) {
	s.asked.Store(true)
	// Any of them may have ended already.
	_, _, _ = syscall.Kill(-first, syscall.SIGSTOP), syscall.Kill(-first, syscall.SIGTERM), syscall.Kill(first, syscall.SIGCONT)
	select {
	case <-s.firstEnded:
	case <-time.After(wrapperLimit):
	}
	_ = syscall.Kill(-first, syscall.SIGCONT)
}

// reap waits for every descendant, since a wrapper such as `go run` or a shell
// can end before the server that it started.
func (s *supervisor) reap(first int) (code int) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return code
		}
		if pid == first {
			close(s.firstEnded)
		}
		own := status.ExitStatus()
		if status.Signaled() {
			own = 128 + int(status.Signal())
		}
		if code == 0 && (own != 128+int(syscall.SIGTERM) || !s.asked.Load()) {
			code = own
		}
		// Once asked to stop, the others get their time to say what went wrong.
		if code != 0 && (pid == first || !s.asked.Load()) {
			return code
		}
	}
}

func (s *supervisor) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			s.fail(err)
			return
		}
		s.relays.Add(1)
		go func() {
			defer s.relays.Add(-1)
			if server, err := s.dial(); err != nil {
				s.fail(err)
			} else {
				relay(client, server)
			}
		}()
	}
}

// dial waits for the server to listen.
func (s *supervisor) dial() (net.Conn, error) {
	for start := time.Now(); time.Since(start) < startLimit; time.Sleep(min(time.Since(start)/8+time.Millisecond, 50*time.Millisecond)) {
		for _, host := range []string{"127.0.0.1", "::1"} {
			if conn, err := net.Dial("tcp", net.JoinHostPort(host, s.port)); err == nil {
				return conn, nil
			}
		}
	}
	return nil, fmt.Errorf("the service did not listen on port %s within %s: its command must use {port}", s.port, startLimit)
}
