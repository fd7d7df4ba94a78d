// Package local runs actions on this machine, each in a sandbox.
package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/sandbox"
)

// Executor runs the actions of one workspace. It is safe for concurrent use.
type Executor struct {
	Sandbox   *sandbox.Sandbox
	Workspace string
	// Scratch is a folder on the file system of the actions' programs. A few empty
	// folders stay in it.
	Scratch string
	// Attach, if not nil, adds to each command the servers that it may use.
	Attach func(*sandbox.Command) error
	// Live, if not nil, also gets each action's output as it is printed.
	Live io.Writer
	// Streams and Terminal are as in sandbox.Command.
	Streams  func() (input, output, errors *os.File)
	Terminal bool
}

// Run implements executor.Executor. If ctx ends, the outcome holds what was printed until then.
func (e Executor) Run(ctx context.Context, a executor.Action) (outcome executor.Outcome, err error) {
	own, err := takeFolder(e.Scratch, a.Program != "" && e.Sandbox.Level() == sandbox.Namespaces)
	if err != nil {
		return outcome, err
	}
	folder, untouched := own.path, false
	// Watching a path also keeps the random folders above it out of the accesses.
	program := filepath.Join(folder, filepath.Base(cmp.Or(a.Program, "program")))
	defer func() { own.release(untouched, program, a) }()
	if err := own.furnish(program, a); err != nil {
		return outcome, fmt.Errorf("cannot prepare the action's folder: %w", err)
	}
	args := placed(a.Args, folder)
	if a.Program != "" {
		args = slices.Insert(args, 0, program)
	}

	output := capture{marker: a.Marker}
	command := sandbox.Command{
		Args: args, Dir: a.Dir, Env: placed(a.Env, folder), Timeout: a.Timeout, Output: &output,
		Workspace: e.Workspace, WriteWorkspace: a.WriteWorkspace, Network: a.Network, StandIns: a.StandIns,
		Readable: a.Readable, Shared: append(slices.Clip(a.Shared), folder), Watch: []string{program, folder},
		SurveyMark: filepath.Join(folder, executor.SurveyMark), Streams: e.Streams, Terminal: e.Terminal,
	}
	if e.Live != nil {
		command.Output = io.MultiWriter(&output, e.Live)
	}
	if e.Attach != nil {
		if err := e.Attach(&command); err != nil {
			return outcome, err
		}
	}
	outcome.Started = time.Now()
	outcome.Outcome, err = e.Sandbox.Run(ctx, command)
	if outcome.Output, outcome.Omitted = output.finish(); err != nil {
		return outcome, err
	}
	outcome.Program = takeAccess(&outcome.Accesses, program)
	untouched = takeAccess(&outcome.Accesses, folder).Ops&^sandbox.Stat == 0 && outcome.Unobserved == ""
	for i := range outcome.Turns {
		takeAccess(&outcome.Turns[i].Accesses, folder)
		untouched = false
	}
	outcome.Files = own.collect(a.Files)
	return outcome, nil
}

func takeAccess(accesses *[]sandbox.Access, path string) (found sandbox.Access) {
	if i := slices.IndexFunc(*accesses, func(a sandbox.Access) bool { return a.Path == path }); i >= 0 {
		found = (*accesses)[i]
		*accesses = slices.Delete(*accesses, i, i+1)
	}
	return found
}

func placed(words []string, folder string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, executor.Folder, folder)
	}
	return words
}
