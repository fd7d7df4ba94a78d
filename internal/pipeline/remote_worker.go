package pipeline

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/service"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/sandbox"
)

// worker runs one batch on a machine of the cluster. It plans, builds and
// judges nothing: all that stays with the client.
type worker struct {
	*Session
	job      remote.Job
	request  *batchRequest
	box      *sandbox.Sandbox
	database *database
}

// Work is the handler for remote.Init.
func Work(ctx context.Context, job remote.Job) (_ []byte, err error) {
	w := &worker{job: job, Session: &Session{
		Root: job.Root, isolation: Auto, memo: &cas.Memo{}, sandboxes: map[sandbox.Level]func() (*sandbox.Sandbox, error){},
	}}
	if w.request, err = decodeBatch[batchRequest](job.Request); err != nil {
		return nil, err
	}
	if w.scratch, err = newScratch(); err != nil {
		return nil, err
	}
	defer func() { _ = w.Close() }() // The next batch sweeps up what is left.
	w.scratch.sweep()
	if w.box, err = w.sandbox(); err != nil {
		return nil, err
	}
	answer := &batchAnswer{Machine: workerHost{w.box.Level(), os.Geteuid() == 0}, Weakness: w.box.Reason(), Root: w.Root}
	if len(w.request.Processes) == 0 {
		provider := postgres.Open(postgres.Options{Dir: w.scratch.dir})
		answer.Postgres = provider.Available() == nil
		err = provider.Close()
	} else {
		err = w.runAll(ctx, answer)
	}
	if err != nil {
		return nil, err
	}
	return encodeBatch(answer)
}

func (w *worker) runAll(ctx context.Context, answer *batchAnswer) (err error) {
	if w.store, err = store.Open(w.cacheDir()); err != nil {
		return err
	}
	section := w.request.Postgres
	if _, err := os.Stat(w.path(section.Programs)); err != nil {
		section.Programs = "" // That is where the client has them.
	}
	w.database = w.newDatabase(ctx, section, answer.Machine.Level, runtime.GOMAXPROCS(0), nil)
	defer func() { _ = w.database.Close() }() // Each lease has said whether its server held.

	answer.Outcomes = make([]batchOutcome, len(w.request.Processes))
	jobs := make([]executor.Job, len(answer.Outcomes))
	for i, process := range w.request.Processes {
		jobs[i] = executor.Job{Rank: uint64(i), Run: func() {
			// One that stopped waiting for the template finds it ready the second time.
			if answer.Outcomes[i] = w.run(ctx, process); answer.Outcomes[i].Database.GaveUp {
				answer.Outcomes[i] = w.run(ctx, process)
			}
		}}
	}
	queue := executor.NewQueue(runtime.GOMAXPROCS(0))
	queue.Add(jobs...)
	queue.Wait()

	if slices.ContainsFunc(answer.Outcomes, func(o batchOutcome) bool { return o.Database.Connected }) {
		answer.Schema = throughLinks(w.database.Inputs())
	}
	answer.Digests = map[string]cas.Digest{}
	files := graph.NewFiles(w.Root, w.memo)
	w.digest(answer.Digests, files, answer.Schema)
	for i := range answer.Outcomes {
		w.digest(answer.Digests, files, answer.Outcomes[i].accesses())
	}
	return ctx.Err()
}

// cacheDir outlasts the batch if the machine has a place that is this user's alone.
func (w *worker) cacheDir() string {
	dir := cmp.Or(w.request.Cache, "/var/tmp/assay-worker-"+strconv.Itoa(os.Geteuid()))
	_ = os.MkdirAll(dir, 0o700) // What matters is what is there now.
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
		const writable = 2
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) && syscall.Access(dir, writable) == nil {
			return resolved
		}
	}
	return filepath.Join(w.scratch.dir, "store")
}

func (w *worker) run(ctx context.Context, process batchProcess) batchOutcome {
	action, leases := process.Action, &servers{level: w.box.Level(), services: map[string]*service.Lease{}}
	scratch := w.scratch.dir
	if action.Program != "" {
		action.Program = w.job.Programs[process.Program]
		scratch = filepath.Dir(action.Program)
	}
	action.Dir, action.Env = w.place(action.Dir, action.Env)
	if process.Database {
		leases.database = w.database.Lease()
	}
	for name, s := range process.Services {
		s.Command.Workspace = w.Root
		s.Command.Dir, s.Command.Env = w.place(s.Command.Dir, s.Command.Env)
		leases.services[name] = &service.Lease{Port: s.Port, Command: s.Command, Sandbox: w.box, Scratch: w.scratch.dir}
	}
	var (
		x   execution
		err error
	)
	x.outcome, err = local.Executor{Sandbox: w.box, Workspace: w.Root, Scratch: scratch, Attach: leases.attach}.Run(ctx, action)
	err = errors.Join(err, leases.release(ctx, &x, ""))
	switch {
	case x.database.Connected && w.request.Postgres.Migrate != nil:
		return batchOutcome{Problem: "workers do not run the migrate command"}
	case x.database.Connected && w.database.missing() != nil:
		return batchOutcome{Problem: "the worker lacks PostgreSQL"}
	case x.database.Migration != nil:
		return batchOutcome{Problem: "the migrations failed on the worker"}
	case err != nil:
		return batchOutcome{Problem: "the worker could not run it: " + strings.ReplaceAll(err.Error(), "\n", "; ")}
	}
	o := batchOutcome{Outcome: x.outcome, Database: x.database, Files: map[string]sparseFile{}, Served: map[string]service.Result{}}
	for name, data := range x.outcome.Files {
		o.Files[name] = newSparseFile(data)
	}
	for _, s := range x.served {
		o.Served[s.name] = s.Result
	}
	o.Outcome.Files = nil
	return o
}

// place moves a working folder to where the workspace is here.
func (w *worker) place(dir string, env []string) (string, []string) {
	dir = w.Root + strings.TrimPrefix(dir, w.request.Root)
	return dir, append(slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "PWD=") }), "PWD="+dir)
}

// digest covers each aspect that the client may put in a trace.
func (w *worker) digest(digests map[string]cas.Digest, files *graph.Files, accesses []sandbox.Access) {
	for _, a := range accesses {
		for _, aspect := range []graph.Aspect{graph.Status, graph.ModTime, graph.Content} {
			if name := files.Name(aspect, a.Path); aspect != graph.Content || a.Ops != sandbox.Stat {
				digests[name] = files.File(name).Digest
			}
		}
	}
}

// throughLinks words paths as reads: of each, and of every link's target in turn.
func throughLinks(paths []string) []sandbox.Access {
	const longestChain = 40
	var accesses []sandbox.Access
	for _, path := range paths {
		for range longestChain {
			_, err := os.Lstat(path)
			accesses = append(accesses, sandbox.Access{Path: path, Ops: sandbox.Read, Missing: err != nil})
			target, err := os.Readlink(path)
			if err != nil {
				break
			}
			if dir, _ := filepath.EvalSymlinks(filepath.Dir(path)); !filepath.IsAbs(target) {
				target = filepath.Join(dir, target)
			}
			path = target
		}
	}
	return accesses
}
