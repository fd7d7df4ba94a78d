// Package local runs actions on this machine, each in a sandbox.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/sandbox"
)

// fileLimit bounds each file that an action hands back.
const fileLimit = 256 << 20

// Executor runs the actions of one workspace. It is safe for concurrent use.
type Executor struct {
	Sandbox   *sandbox.Sandbox
	Workspace string
	// Scratch is a folder on the file system of the actions' programs.
	Scratch string
	// Attach, if not nil, adds to each command the servers that it may use.
	Attach func(*sandbox.Command) error
}

// Run implements executor.Executor.
func (e Executor) Run(ctx context.Context, a executor.Action) (outcome executor.Outcome, err error) {
	folder, err := os.MkdirTemp(e.Scratch, "action")
	if err != nil {
		return outcome, err
	}
	// What an action made unremovable goes with the scratch folder.
	defer func() { _ = os.RemoveAll(folder) }()
	// Watching a path also keeps the random folders above it out of the accesses.
	program := filepath.Join(folder, filepath.Base(cmp.Or(a.Program, "program")))
	if err := furnish(folder, program, a); err != nil {
		return outcome, fmt.Errorf("cannot prepare the action's folder: %w", err)
	}
	args := placed(a.Args, folder)
	if a.Program != "" {
		args = slices.Insert(args, 0, program)
	}

	output := capture{marker: a.Marker}
	command := sandbox.Command{
		Args: args, Dir: a.Dir, Env: placed(a.Env, folder), Timeout: a.Timeout, Output: &output,
		Workspace: e.Workspace, WriteWorkspace: a.WriteWorkspace, Network: a.Network,
		Readable: a.Readable, Shared: append(slices.Clip(a.Shared), folder), Watch: []string{program},
		SurveyMark: filepath.Join(folder, executor.SurveyMark),
	}
	if e.Attach != nil {
		if err := e.Attach(&command); err != nil {
			return outcome, err
		}
	}
	outcome.Started = time.Now()
	if outcome.Outcome, err = e.Sandbox.Run(ctx, command); err != nil {
		return outcome, err
	}
	outcome.Output, outcome.Omitted = output.finish()
	if i := slices.IndexFunc(outcome.Accesses, func(a sandbox.Access) bool { return a.Path == program }); i >= 0 {
		outcome.Program = outcome.Accesses[i]
		outcome.Accesses = slices.Delete(outcome.Accesses, i, i+1)
	}
	outcome.Files = collect(folder, a.Files)
	return outcome, nil
}

func placed(words []string, folder string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, executor.Folder, folder)
	}
	return words
}

func furnish(folder, program string, a executor.Action) error {
	if a.Program != "" {
		if err := os.Link(a.Program, program); err != nil {
			return err
		}
	}
	for _, name := range a.Folders {
		if err := os.Mkdir(filepath.Join(folder, name), 0o777); err != nil {
			return err
		}
	}
	for name, data := range a.Given {
		if err := os.WriteFile(filepath.Join(folder, name), data, 0o666); err != nil {
			return err
		}
	}
	for name, size := range a.Files {
		file, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Truncate(size), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// collect leaves out a file that the action removed, replaced or overfilled.
func collect(folder string, names map[string]int64) map[string][]byte {
	files := make(map[string][]byte, len(names))
	for name := range names {
		path := filepath.Join(folder, name)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > fileLimit {
			continue
		}
		if data, err := os.ReadFile(path); err == nil {
			files[name] = data
		}
	}
	return files
}
