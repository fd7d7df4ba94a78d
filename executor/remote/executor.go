package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/sandbox"
)

// actionMark starts the request of an Executor's job.
const actionMark = "\x00assay action\x00"

// Executor runs actions on a cluster's workers, each in a sandbox with namespaces.
// It is safe for concurrent use.
type Executor struct {
	Cluster   *Cluster
	Workspace string
	// Paths are those of the workspace that a worker gets, as in Job.
	Paths []string
}

// WorkerError says why a worker could not run an action. The cluster is not at fault.
type WorkerError string

func (e WorkerError) Error() string { return string(e) }

type actionAnswer struct {
	Outcome executor.Outcome
	Problem WorkerError
}

// Run implements executor.Executor. The outcome's Started is when the action was sent:
// a worker's clock says nothing of when files changed here.
func (e Executor) Run(ctx context.Context, a executor.Action) (executor.Outcome, error) {
	request, sent := bytes.NewBufferString(actionMark), time.Now()
	if err := gob.NewEncoder(request).Encode(a); err != nil {
		return executor.Outcome{}, err
	}
	job := Job{Root: e.Workspace, Paths: e.Paths, Request: request.Bytes(), Timeout: min(time.Minute+cmp.Or(a.Timeout, time.Hour), time.Hour)}
	if a.Program != "" {
		job.Programs = []string{a.Program}
	}
	data, err := e.Cluster.Run(ctx, job)
	if err != nil {
		return executor.Outcome{}, err
	}
	var answer actionAnswer
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&answer); err != nil {
		return executor.Outcome{}, fmt.Errorf("%s: a worker's answer cannot be read", e.Cluster.Address())
	}
	if answer.Outcome.Started = sent; answer.Problem != "" {
		return executor.Outcome{}, answer.Problem
	}
	return answer.Outcome, nil
}

// serveAction is the worker's side of Run. wanted is where the client has the workspace.
func serveAction(ctx context.Context, job Job, wanted string, request []byte) ([]byte, error) {
	var (
		action executor.Action
		answer actionAnswer
		data   bytes.Buffer
	)
	if err := gob.NewDecoder(bytes.NewReader(request)).Decode(&action); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "assay-action")
	if err != nil {
		return nil, err
	}
	defer func() { _ = store.RemoveTree(scratch) }() // It is the worker's temporary folder.
	box, err := sandbox.Open(sandbox.Namespaces, scratch)
	if err != nil {
		return nil, err
	}
	defer func() { _ = box.Close() }() // The outcome is whole by then.
	here := local.Executor{Sandbox: box, Workspace: job.Root, Scratch: scratch}
	if action.Program != "" {
		action.Program, here.Scratch = job.Programs[0], filepath.Dir(job.Programs[0])
	}
	if box.Level() != sandbox.Namespaces || job.Root != wanted {
		answer.Problem = "the worker lacks namespaces"
	} else if answer.Outcome, err = here.Run(ctx, action); err != nil {
		answer.Problem = WorkerError("the worker could not run it: " + err.Error())
	}
	answer.Outcome.Digests = executor.Digests(graph.NewFiles(job.Root, &cas.Memo{}), answer.Outcome.Accesses)
	err = gob.NewEncoder(&data).Encode(answer)
	return data.Bytes(), err
}
