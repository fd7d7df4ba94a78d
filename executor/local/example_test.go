package local_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/sandbox"
)

// A program that opens a sandbox calls sandbox.Init first, as its main function would.
func TestMain(m *testing.M) {
	sandbox.Init()
	m.Run()
}

// files is the actions.State of a command that depends on files alone.
type files struct{ *graph.Files }

func (files) Snapshot() cas.Digest          { return cas.Digest{} }
func (files) Code(string) cas.Digest        { return cas.Digest{} }
func (f files) Path(name string) cas.Digest { return f.File(name).Digest }

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// cached runs a shell script in the sandbox, unless every file that it used last time is as it was.
func cached(e local.Executor, cache *actions.Cache, script string) string {
	action := actions.Action{Name: script, Settings: actions.NewSettings(nil)}
	answer := must(cache.Lookup([]actions.Query{{Action: action, State: files{graph.NewFiles(e.Workspace, &cas.Memo{})}}}))[0]
	if answer.Found && !answer.Result.Failed {
		return "cached: " + string(answer.Result.Report)
	}
	outcome := must(e.Run(context.Background(), executor.Action{Args: []string{"/bin/sh", "-c", script}, Dir: e.Workspace, Env: []string{"PATH=/usr/bin:/bin"}}))
	if e.Sandbox.Level() == sandbox.None {
		// This machine lets nothing observe the script, so its input has to be named.
		outcome.Accesses = []sandbox.Access{{Path: filepath.Join(e.Workspace, "name.txt"), Ops: sandbox.Read}}
	}

	after, trace, sound := graph.NewFiles(e.Workspace, &cas.Memo{}), &actions.Trace{}, outcome.Unobserved == ""
	for _, access := range outcome.Accesses {
		name := after.Name(graph.Content, access.Path)
		if access.Ops == sandbox.Stat {
			name = after.Name(graph.Status, access.Path)
		}
		// A file that was saved while the script ran may not be the one that it read.
		file := after.File(name)
		trace.Paths, sound = append(trace.Paths, actions.Input{Name: name, Digest: file.Digest}), sound && file.Since.Before(outcome.Started)
	}
	var batch actions.Batch
	batch.Add(answer, trace, actions.Result{Failed: outcome.ExitCode != 0 || !sound, Report: outcome.Output})
	return must("ran: "+string(outcome.Output), cache.Commit(&batch))
}

// A command is cached by the files that the sandbox saw it use.
func Example() {
	dir := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "example"))))
	defer func() { _ = os.RemoveAll(dir) }()
	folder := func(name string) string { return must(os.MkdirTemp(dir, name)) }
	box := must(sandbox.Open(sandbox.Namespaces, folder("sandbox")))
	defer func() { _ = box.Close() }()
	e, cache := local.Executor{Sandbox: box, Workspace: folder("workspace"), Scratch: folder("scratch")}, must(actions.Open(folder("cache")))

	for _, save := range [][2]string{{"name.txt", "world"}, {"README", "never read"}, {"name.txt", "moon"}} {
		path := filepath.Join(e.Workspace, save[0])
		must(path, os.WriteFile(path, []byte(save[1]), 0o600))
		time.Sleep(50 * time.Millisecond) // A file system's clock is coarse.
		fmt.Println(cached(e, cache, `read -r name < name.txt; printf 'hello, %s' "$name"`))
	}
	// Output:
	// ran: hello, world
	// cached: hello, world
	// ran: hello, moon
}
