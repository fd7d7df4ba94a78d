// Package worker is the command of a remote action: a copy of the client's own
// program, which unpacks a job, shows the workspace at the client's path if the
// machine allows that, and hands the job to the program's handler.
package worker

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/assay-build/assay/executor/remote/internal/stage"
)

const (
	// Argument is the first argument of the command.
	Argument = "--assay-remote-worker"
	// Output is the file that holds the handler's answer, sealed.
	Output = "answer"
	// ExitBroken says that the command started and has printed why it gave no answer.
	ExitBroken = 96

	// The second argument names a later step, each in a new process image.
	stepMount = "mount"
	stepServe = "serve"
)

// Handler does a job whose workspace is at root.
type Handler func(ctx context.Context, m stage.Manifest, root string, programs []string) ([]byte, error)

// TakeOver returns only if this process is not such a command.
func TakeOver(handle Handler) {
	if len(os.Args) < 2 || os.Args[1] != Argument {
		return
	}
	if err := work(os.Args[len(os.Args)-1], handle); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(ExitBroken)
	}
	os.Exit(0)
}

func work(step string, handle Handler) error {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return err
	}
	folder := stage.Folder(dir)
	m, err := folder.Manifest()
	if err != nil {
		return err
	}
	root := m.Root
	switch step {
	case stepServe:
	case stepMount:
		return mountAndServe(folder, m)
	default:
		if err := folder.Unpack(m); err != nil {
			return err
		}
		if root = folder.Workspace(m); len(m.Entries) > 0 {
			if served, err := serveInNamespace(folder, m); served {
				return err
			}
		}
	}
	if os.Getenv("PATH") == "" {
		_ = os.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin") // The name is valid.
	}
	// Not every worker ends a command at its action's timeout.
	ctx, cancel := context.WithTimeout(context.Background(), m.Timeout)
	defer cancel()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	answer, err := handle(ctx, m, root, folder.Programs(m))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, Output), stage.Seal(answer), 0o644)
}
