package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// plain runs commands at level None, each as a process group of its own.
type plain struct{ scratch string }

func (plain) close() {}

func (p plain) run(ctx context.Context, c Command) (Outcome, error) {
	private, err := makePrivateFolders(p.scratch, c.Server)
	if err != nil {
		return Outcome{}, err
	}
	defer private.remove()
	output, err := startOutput(c.Output)
	if err != nil {
		return Outcome{}, err
	}
	defer output.finish()
	null, err := os.Open(os.DevNull)
	if err != nil {
		return Outcome{}, err
	}
	defer func() { _ = null.Close() }()

	session, files := ownSession(), []*os.File{null, output.writer, output.writer}
	if c.Streams != nil {
		files[0], files[1], files[2] = c.Streams()
		session.Setctty = c.Terminal
	}
	if c.Server && os.Geteuid() == 0 {
		session.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}

	// A parent-death signal is sent when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	started := time.Now()
	var process *os.Process
	err = retryBusy(func() (err error) {
		process, err = os.StartProcess(c.Args[0], c.Args, &os.ProcAttr{
			Dir: c.Dir, Env: withPrivateFolders(c.Env, private.home, private.tmp),
			Files: files, Sys: session,
		})
		return err
	})
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot start %s: %w", c.Args[0], err)
	}

	limited := ctx
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	killGroup := func() { _ = syscall.Kill(-process.Pid, syscall.SIGKILL) }
	exited := make(chan struct{})
	spare := context.AfterFunc(limited, func() {
		if signal := stopSignal(limited); signal != 0 && syscall.Kill(-process.Pid, signal) == nil {
			select {
			case <-exited:
				return
			case <-time.After(stopGrace):
			}
		}
		killGroup()
	})
	state, err := process.Wait()
	close(exited)
	killed := !spare()
	killGroup()
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot wait for %s: %w", c.Args[0], err)
	}
	if killed && ctx.Err() != nil {
		return ended(state.Sys().(syscall.WaitStatus)), ctx.Err()
	}
	outcome := ended(state.Sys().(syscall.WaitStatus))
	outcome.TimedOut = killed && outcome.ExitCode < 0
	outcome.Duration = time.Since(started)
	return outcome, nil
}

func ended(status syscall.WaitStatus) Outcome {
	if !status.Signaled() {
		return Outcome{ExitCode: status.ExitStatus()}
	}
	name := unix.SignalName(status.Signal())
	if name == "" {
		name = fmt.Sprintf("signal %d", int(status.Signal()))
	}
	return Outcome{ExitCode: -1, Signal: name}
}

// retryBusy repeats start while the program is open for writing. That happens
// to a file just written, for as long as a concurrent fork holds its descriptor.
func retryBusy(start func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		if err := start(); !errors.Is(err, syscall.ETXTBSY) || pause > 2*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}
