package server

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/internal/event"
)

// guard becomes the program, and leaves a child that waits on standard input.
// A line there names a signal for the process group, which is the program's
// own. The end of input, which even kill -9 of assay brings, means QUIT: the
// server then stops at once and frees its shared memory.
const guard = `ulimit -c 0
exec 3<&0
{ read -r signal <&3; kill -s "${signal:-QUIT}" 0; } >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-`

const (
	nobody = 65534
	// quitWait is how long a program may take to heed QUIT.
	quitWait = 10 * time.Second
	logLimit = 2 << 10
)

// account is who runs the programs outside the sandbox. They refuse root.
type account struct {
	owner      folder.Owner
	attributes syscall.SysProcAttr
}

// findAccount prefers to give up root. Where the programs are out of nobody's
// reach, or that user is not mapped, root takes another uid in a namespace.
func (m *Machine) findAccount(ctx context.Context) (*account, error) {
	if os.Geteuid() != 0 {
		return &account{}, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.account != nil {
		return m.account, nil
	}
	unprivileged := &account{folder.Owner{UID: nobody, GID: nobody}, syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}}
	var first error
	for _, candidate := range append([]*account{unprivileged}, mappedAccounts()...) {
		probe := exec.CommandContext(ctx, m.Bin.Path("postgres"), "--version")
		probe.Dir, probe.Env, probe.SysProcAttr = "/", Environment(), &candidate.attributes
		err := probe.Run()
		if err == nil {
			m.account = candidate
			return candidate, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, event.Errorf(problem.Broken, "PostgreSQL refuses to run as root, and the user nobody cannot run it: %v", first).
		WithHelp("Install it where every user can read it, or run assay as another user.")
}

// process is a running program.
type process struct {
	log log
	// err says how it ended, once done is closed.
	done chan struct{}
	err  error
	// interrupt asks for a clean shutdown, and quit for an immediate one.
	interrupt, quit func()
}

func newProcess() *process {
	return &process{done: make(chan struct{}), log: log{ready: make(chan struct{}, 1)}}
}

func (a *account) start(args []string) (*process, error) {
	p := newProcess()
	attributes := a.attributes
	attributes.Setpgid = true
	cmd := exec.Command("/bin/sh", append([]string{"-c", guard, "assay-postgres"}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", Environment(), &attributes
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.log, &p.log, quitWait
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.interrupt = func() { _, _ = io.WriteString(input, "INT\n") }
	p.quit = func() {
		_ = input.Close()
		select {
		case <-p.done:
		case <-time.After(quitWait):
			_ = cmd.Process.Kill()
		}
	}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

func (p *process) end() {
	p.quit()
	<-p.done
}

// failure explains a process that has ended.
func (p *process) failure(what string) error {
	if p.err != nil {
		what = fmt.Sprintf("%s (%v)", what, p.err)
	}
	return event.Errorf(problem.Broken, "%s:\n%s", what, p.log.tail()).
		WithHelp("Mend what the log names, and check that memory and disk space are free.")
}

// log keeps the end of a program's output.
type log struct {
	ready chan struct{}
	mu    sync.Mutex
	text  []byte
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	l.text = l.text[max(len(l.text)-logLimit, 0):]
	if bytes.Contains(p, []byte("ready to accept connections")) {
		select {
		case l.ready <- struct{}{}:
		default:
		}
	}
	return len(p), nil
}

func (l *log) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.ToValidUTF8(strings.TrimSpace(string(l.text)), "")
}
