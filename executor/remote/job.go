package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
	"github.com/assay-build/assay/executor/remote/internal/stage"
	"github.com/assay-build/assay/executor/remote/internal/worker"
)

// Job is work for a copy of this program on one of the cluster's workers.
type Job struct {
	// Root is the workspace. On the worker it is the same path where that has mount
	// namespaces, and some other where not.
	Root string
	// Paths are the files, links and folders from Root that the worker gets, with
	// their modes and times. A folder brings none of its entries.
	Paths []string
	// Programs are files outside the workspace. On the worker each is in a folder
	// of its own, under the same base name.
	Programs []string
	Request  []byte
	Timeout  time.Duration
	// Repeatable lets the worker cache its answer, for Recall. Paths then lose their times.
	Repeatable bool
	// Digest is set on the worker. It covers all the above.
	Digest cas.Digest
}

// Init must be called early in the main function of a program that calls Cluster.Run or
// Executor.Run, after sandbox.Init. On a worker it never returns, and passes the jobs
// of Cluster.Run to handle. Elsewhere it returns at once.
func Init(handle func(context.Context, Job) (answer []byte, err error)) {
	worker.TakeOver(func(ctx context.Context, m stage.Manifest, root string, programs []string) ([]byte, error) {
		job := Job{Root: root, Programs: programs, Request: m.Request, Timeout: m.Timeout, Digest: cas.Sum(m.Encode())}
		if request, ok := bytes.CutPrefix(m.Request, []byte(actionMark)); ok {
			return serveAction(ctx, job, m.Root, request)
		}
		return handle(ctx, job)
	})
}

// Run returns what the handler answered on a worker. The cluster is told not to
// cache that, unless the job is repeatable.
func (c *Cluster) Run(ctx context.Context, job Job) (answer []byte, err error) {
	err = c.use(ctx, 0, func(ctx context.Context) error {
		if err := c.executes(ctx); err != nil {
			return err
		}
		answer, err = c.run(ctx, job)
		if errors.Is(err, reapi.ErrExecution) || errors.Is(err, reapi.ErrChanged) {
			return passing{err}
		}
		return err
	})
	return answer, err
}

func (c *Cluster) executes(ctx context.Context) error {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	if c.checked {
		return nil
	}
	err := c.client.CheckExecutor(ctx)
	if c.checked = err == nil; err != nil && !c.offer.OneServer || errors.Is(err, reapi.ErrNoExecutor) {
		return passing{err}
	}
	return err
}

// Recall returns what a worker answered to an equal job, if that was repeatable. The answer lies under
// a digest of this program and all its inputs. Where only workers write there, no client can forge it.
func (c *Cluster) Recall(ctx context.Context, job Job) (answer []byte, found bool, err error) {
	err = c.use(ctx, 0, func(ctx context.Context) error {
		job.Repeatable = true
		action, _, err := c.pack(job)
		if err != nil {
			return passing{err}
		}
		files, err := c.client.Recall(ctx, action)
		if output, answered := files[worker.Output]; answered {
			answer, err = c.answer(ctx, output)
			if found = err == nil; errors.Is(err, errLost) || errors.Is(err, reapi.ErrDamaged) {
				return nil // The job runs again.
			}
		}
		return err
	})
	return answer, found, err
}

func (c *Cluster) pack(job Job) (reapi.Action, []reapi.Blob, error) {
	const program = "assay"
	inputs, err := c.packer.Pack(stage.Manifest{Root: job.Root, Request: job.Request, Timeout: job.Timeout, Timeless: job.Repeatable}, job.Paths, job.Programs)
	if err != nil {
		return reapi.Action{}, nil, err
	}
	path, err := os.Executable()
	if err != nil {
		return reapi.Action{}, nil, err
	}
	self, err := c.packer.Blob(path)
	if err != nil {
		return reapi.Action{}, nil, err
	}
	inputs.Add(program, self, true)
	action, blobs := c.action(inputs, job.Timeout, []string{worker.Output}, "./"+program, worker.Argument)
	if job.Repeatable {
		action.DoNotCache, action.Salt = false, nil
	}
	return action, blobs, nil
}

func (c *Cluster) run(ctx context.Context, job Job) ([]byte, error) {
	action, blobs, err := c.pack(job)
	if err != nil {
		return nil, passing{err}
	}
	exit, err := c.client.Execute(ctx, action, blobs)
	output, answered := exit.Files[worker.Output]
	if err != nil || exit.Code != 0 || !answered {
		return nil, c.explain(ctx, exit, err)
	}
	return c.answer(ctx, output)
}

var errLost = errors.New("it lost a worker's answer")

func (c *Cluster) answer(ctx context.Context, output reapi.Digest) ([]byte, error) {
	blobs, err := c.client.Download(ctx, []reapi.Digest{output})
	if err != nil {
		return nil, err
	}
	answer, err := stage.Unseal(blobs[output])
	if err != nil || len(blobs[output]) == 0 {
		return nil, passing{errLost}
	}
	return answer, nil
}

func (c *Cluster) action(inputs *reapi.Tree, timeout time.Duration, outputs []string, args ...string) (reapi.Action, []reapi.Blob) {
	root, blobs := inputs.Encode()
	return reapi.Action{
		Args: args, Input: root, Outputs: outputs, Platform: c.platform, Timeout: timeout, DoNotCache: true,
		// Some servers merge equal actions that are under way, cached or not.
		Salt: []byte(rand.Text()),
	}, blobs
}

// explain says why a job gave no answer. A program for another kind of machine
// cannot say so itself, and servers report that in all manner of ways.
func (c *Cluster) explain(ctx context.Context, exit reapi.Exit, err error) error {
	switch {
	case err != nil && (!errors.Is(err, reapi.ErrExecution) || errors.Is(err, reapi.ErrNoWorker) || errors.Is(err, ErrBusy)):
		return err
	case err == nil:
		err = passing{fmt.Errorf("assay failed on its worker with exit code %d: %s", exit.Code, exit.Printed)}
	}
	if exit.Code == worker.ExitBroken {
		return err
	}
	action, blobs := c.action(&reapi.Tree{}, c.timeout, nil, "/bin/sh", "-c", "uname -sm")
	uname, failure := c.client.Execute(ctx, action, blobs)
	if failure == nil && uname.Code == 0 && uname.Printed != ownKind() {
		return passing{fmt.Errorf("its worker is %s, and the programs from this machine are for %s", uname.Printed, ownKind())}
	}
	return err
}

// ownKind words this program's platform as uname does.
func ownKind() string {
	platform := runtime.GOOS + " " + runtime.GOARCH
	known := map[string]string{"linux amd64": "Linux x86_64", "linux arm64": "Linux aarch64", "darwin amd64": "Darwin x86_64", "darwin arm64": "Darwin arm64"}
	return cmp.Or(known[platform], platform)
}
