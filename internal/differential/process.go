package differential

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// commandLimit stops a command that its own -timeout did not.
const commandLimit = 10 * time.Minute

// workspace is the temporary copy that both sides test.
type workspace struct {
	dir string
	env []string
	// flags are given to both sides.
	flags []string
	// assayFlags are given to assay alone.
	assayFlags []string
	memoryMiB  int
}

// exit is how a command ended.
type exit struct {
	code   int
	stderr string
}

// output runs a command that must succeed, and returns what it printed.
func (w *workspace) output(ctx context.Context, command ...string) (string, error) {
	var stdout strings.Builder
	end, err := w.run(ctx, &stdout, command...)
	if err == nil && end.code != 0 {
		err = fmt.Errorf("%s exited with %d: %s", command[0], end.code, end.stderr)
	}
	return strings.TrimSpace(stdout.String()), err
}

// run runs a command with a limit on the memory of each of its processes, and
// leaves none of its process group behind. An exit code is not an error.
func (w *workspace) run(ctx context.Context, stdout io.Writer, command ...string) (exit, error) {
	limited, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	// The limit is on data because Go reserves far more address space than it uses.
	script := `ulimit -d "$0" 2>/dev/null; exec "$@"`
	cmd := exec.CommandContext(limited, "sh", append([]string{"-c", script, strconv.Itoa(w.memoryMiB << 10)}, command...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, stdout, &stderr
	cmd.Env = append(cmd.Environ(), w.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// An interrupt lets assay end the tests that it put in groups of their own.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = 10 * time.Second
	err := cmd.Run()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // The group is usually gone.
	}
	if limited.Err() != nil {
		err = limited.Err()
	} else if _, ended := errors.AsType[*exec.ExitError](err); ended {
		err = nil
	}
	if err != nil {
		return exit{}, fmt.Errorf("run %s: %w", strings.Join(command, " "), err)
	}
	return exit{cmd.ProcessState.ExitCode(), strings.TrimSpace(stderr.String())}, nil
}
