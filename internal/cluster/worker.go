package cluster

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// worker runs one batch on a machine of the cluster. It plans, builds and
// judges nothing: all that stays with the client.
type worker struct {
	workspace *workspace.Workspace
	job       remote.Job
	request   *batchRequest
	executor  local.Executor
	servers   *servers.Pool
}

// Work is the handler for remote.Init.
func Work(ctx context.Context, job remote.Job) (_ []byte, err error) {
	w := &worker{job: job}
	if w.request, err = decodeRequest(job.Request); err != nil {
		return nil, err
	}
	if w.workspace, err = workspace.WithoutStore(job.Root, job.Root, workspace.Auto); err != nil {
		return nil, err
	}
	defer func() { _ = w.workspace.Close() }() // The next batch sweeps up what is left.
	w.workspace.Sweep()
	var file string
	if w.request.Remember {
		if file, err = w.answerFile(); err != nil {
			return nil, err
		} else if earlier := recall(file); earlier != nil {
			return encodeBatch(earlier)
		}
	}
	if w.executor, err = w.workspace.Executor(true); err != nil {
		return nil, err
	}
	box := w.executor.Sandbox
	answer := &batchAnswer{Machine: Machine{box.Level(), os.Geteuid() == 0}, Weakness: box.Reason(), Root: job.Root}
	if len(w.request.Processes) == 0 {
		provider := postgres.Open(postgres.Options{Dir: w.workspace.Scratch})
		answer.Postgres = provider.Available() == nil
		err = provider.Close()
	} else {
		err = w.runAll(ctx, answer)
	}
	if err != nil {
		return nil, err
	}
	data, err := encodeBatch(answer)
	if err == nil && file != "" {
		remember(file, data)
	}
	return data, err
}

func (w *worker) runAll(ctx context.Context, answer *batchAnswer) (err error) {
	if w.workspace.Store, err = store.Open(w.cacheDir()); err != nil {
		return err
	}
	section := w.request.Postgres
	if _, err := os.Stat(workspace.Path(w.job.Root, section.Programs)); err != nil {
		section.Programs = "" // That is where the client has them.
	}
	var migrator *postgres.Migrator
	migration := &workerMigration{worker: w}
	if w.migrates() {
		migrator = &postgres.Migrator{Key: migration.key, Run: migration.migrate}
	}
	w.servers = servers.Open(ctx, w.workspace, config.Config{Postgres: section}, answer.Machine.Level, runtime.GOMAXPROCS(0), migrator)
	defer func() { _ = w.servers.Close() }() // Each lease has said whether its server held.

	answer.Outcomes = make([]batchOutcome, len(w.request.Processes))
	jobs := make([]executor.Job, len(answer.Outcomes))
	for i, process := range w.request.Processes {
		jobs[i] = executor.Job{Rank: uint64(i), Run: func() {
			// One that stopped waiting for the template finds it ready the second time.
			if answer.Outcomes[i] = w.run(ctx, process); answer.Outcomes[i].Used.Database.GaveUp {
				answer.Outcomes[i] = w.run(ctx, process)
			}
		}}
	}
	queue := executor.NewQueue(runtime.GOMAXPROCS(0))
	queue.Add(jobs...)
	queue.Wait()

	if slices.ContainsFunc(answer.Outcomes, func(o batchOutcome) bool { return o.Used.Database.Connected }) {
		answer.Schema = throughLinks(w.servers.Postgres.Inputs())
	}
	files := graph.NewFiles(w.job.Root, w.workspace.Memo)
	answer.Digests = executor.Digests(files, answer.Schema)
	if last := migration.last.Load(); last != nil {
		answer.Migrated = &last.Outcome
		maps.Copy(answer.Digests, executor.Digests(files, last.Outcome.Accesses))
	}
	for i := range answer.Outcomes {
		maps.Copy(answer.Digests, executor.Digests(files, answer.Outcomes[i].accesses()))
	}
	return ctx.Err()
}

// migrates reports whether this worker runs a migrate command, which may depend on the checkout's path.
func (w *worker) migrates() bool {
	return w.request.Migration != nil && w.job.Root == w.request.Root && w.executor.Sandbox.Level() == sandbox.Namespaces
}

// cacheDir outlasts the batch if the machine has a place that is this user's alone.
func (w *worker) cacheDir() string {
	if w.request.Cache == config.NoWorkerCache {
		return filepath.Join(w.workspace.Scratch, "store")
	}
	dir := cmp.Or(w.request.Cache, "/var/tmp/assay-worker-"+strconv.Itoa(os.Geteuid()))
	_ = os.MkdirAll(dir, 0o700) // What matters is what is there now.
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
		const writable = 2
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) && syscall.Access(dir, writable) == nil {
			return resolved
		}
	}
	return filepath.Join(w.workspace.Scratch, "store")
}

func (w *worker) run(ctx context.Context, sent batchProcess) batchOutcome {
	process, e := sent.Process, w.executor
	process.Action.Program = w.job.Programs[sent.Program]
	process.Action.Dir, process.Action.Env = w.place(process.Action.Dir, process.Action.Env)
	process.Services, e.Scratch = map[string]servers.Service{}, filepath.Dir(process.Action.Program)
	for name, s := range sent.Services {
		s.Command.Workspace = w.job.Root
		s.Command.Dir, s.Command.Env = w.place(s.Command.Dir, s.Command.Env)
		process.Services[name] = s
	}
	outcome, used, err := w.servers.Run(ctx, e, "it", process, false)
	switch {
	case used.Database.Connected && w.request.Postgres.Migrate != nil && w.request.Migration == nil:
		return batchOutcome{Problem: "the migrate command has a secret among its variables, and is not sent"}
	case used.Database.Connected && w.request.Postgres.Migrate != nil && !w.migrates():
		return batchOutcome{Problem: "a worker without namespaces does not run the migrate command"}
	case used.Database.Connected && w.servers.Missing() != nil:
		return batchOutcome{Problem: "the worker lacks PostgreSQL"}
	case used.Database.Migration != nil:
		return batchOutcome{Problem: "the migrations failed on the worker"}
	case err != nil:
		return batchOutcome{Problem: "the worker could not run it: " + strings.ReplaceAll(strings.TrimPrefix(err.Error(), "cannot run it: "), "\n", "; ")}
	}
	o := batchOutcome{Outcome: outcome, Used: used, Files: map[string]sparseFile{}}
	for name, data := range outcome.Files {
		o.Files[name] = newSparseFile(data)
	}
	o.Outcome.Files = nil
	return o
}

// place moves a working folder to where the workspace is here.
func (w *worker) place(dir string, env []string) (string, []string) {
	dir = w.job.Root + strings.TrimPrefix(dir, w.request.Root)
	return dir, append(slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasPrefix(pair, "PWD=") }), "PWD="+dir)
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
