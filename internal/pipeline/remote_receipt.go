package pipeline

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
	"github.com/assay-build/assay/sandbox"
)

// receipt is a worker's account of one task. It counts only if the worker saw
// the workspace as it is here, and nothing of the worker's own can be why the
// test failed or skipped.
type receipt struct {
	*batchOutcome
	answer *batchAnswer
	// sent is when the batch left, and look began after it was back.
	sent time.Time
	look *look

	// foreign holds the paths outside the workspace that differ on the worker, and
	// foreignDatabase says that its PostgreSQL does.
	foreign         map[string]bool
	foreignDatabase bool
}

// received returns the attempt that a worker made, once, or nil if the task must
// run here.
func (r *run) received(w *work, t *task) *attempt {
	c := t.receipt
	if t.receipt = nil; c == nil {
		return nil
	}
	why := c.Problem
	if c.answer.Machine != r.cluster.worker {
		why = "the cluster's workers differ in sandbox level or user"
	}
	if why == "" {
		why = c.relocate(r.Root)
	}
	var x *execution
	if why == "" {
		if x = r.read(w, t.away, c); x.NeedsPlainBuild {
			return nil
		}
		why = r.doubt(x)
	}
	if why != "" {
		r.ranHere(t, why)
		return nil
	}
	a := r.word(x)
	t.ran = a.reports
	if a.failed() && t.away != t {
		// The failure is stored under the worker's key, and contradicts passes under this machine's too.
		r.recorder.write(func(b *actions.Batch) { b.Add(t.answer, nil, actions.Result{Failed: true}) })
	}
	for i := range a.reports {
		a.reports[i].remote = true
	}
	return a
}

// read turns a receipt into what execute returns.
func (r *run) read(w *work, t *task, c *receipt) *execution {
	x := &execution{task: t, tests: t.tests, binary: w.binary, outcome: c.Outcome, database: c.Database, receipt: c}
	// The worker's clock says nothing of when files changed here.
	x.outcome.Started, x.outcome.Files = c.sent, c.files()
	for _, name := range slices.Sorted(maps.Keys(c.Served)) {
		x.served = append(x.served, served{name, c.Served[name]})
	}
	_, process, _ := r.command(t, w.binary)
	x.read(process)
	x.outcome.Output, x.outcome.Files, c.Outcome.Output, c.Files = nil, nil, nil, nil
	return x
}

// relocate gives paths the client's root, where the worker had another. It says
// why not if the test reached for the one or stepped out of the other.
func (c *receipt) relocate(root string) string {
	there := c.answer.Root
	if there == root {
		return ""
	}
	for _, a := range c.accesses() {
		beside := !under(there, a.Path) && filepath.Dir(a.Path) != "/" && under(filepath.Dir(a.Path), there) && (a.Ops != sandbox.Stat || !under(a.Path, there))
		if beside || under(root, a.Path) || a.Missing && under(a.Path, root) {
			return "it depends on the checkout's path, which a worker without namespaces cannot give it"
		}
	}
	c.Outcome.Output = bytes.ReplaceAll(c.Outcome.Output, []byte(there), []byte(root))
	c.Outcome.Accesses = c.moved(c.Outcome.Accesses, root)
	for name, s := range c.Served {
		s.Outcome.Accesses = c.moved(s.Outcome.Accesses, root)
		c.Served[name] = s
	}
	return ""
}

// moved leaves out the folders above the worker's root, which exist wherever that is.
func (c *receipt) moved(accesses []sandbox.Access, root string) (moved []sandbox.Access) {
	there := c.answer.Root
	for _, a := range accesses {
		if under(there, a.Path) {
			a.Path = root + strings.TrimPrefix(a.Path, there)
		} else if a.Ops == sandbox.Stat && under(a.Path, there) {
			continue
		}
		moved = append(moved, a)
	}
	return moved
}

// doubt says why a worker's execution does not count, or is "".
func (r *run) doubt(x *execution) string {
	c, t := x.receipt, x.task
	passed := !slices.ContainsFunc(x.Results, func(result output.Result) bool { return !whollyPassed(result.Verdict) })
	switch {
	case x.outcome.Unobserved != "":
		return "the worker could not see all its reads"
	case x.outcome.Signal == "SIGKILL", x.outcome.TimedOut, slices.ContainsFunc(x.Results, timedOut):
		return "it was killed or ran out of time on the worker"
	case slices.ContainsFunc(x.served, func(s served) bool { return s.Failure != "" || s.Outcome.Unobserved != "" }):
		return "a service failed on the worker"
	case x.database.Unobserved != "":
		return x.database.Unobserved
	case x.database.GaveUp:
		return "the worker's database was not ready for it"
	case x.outcome.ExitCode != 0 && x.database.Connected && r.request.KeepFailed:
		return "--keep-failed keeps databases on this machine"
	}
	if c.foreignDatabase = x.database.Connected && cas.Join(x.database.Identity) != t.state.Path(databaseName); c.foreignDatabase {
		x.outcome.Accesses = slices.Concat(x.outcome.Accesses, c.moved(c.answer.Schema, r.Root))
	}
	lists := [][]sandbox.Access{x.outcome.Accesses}
	for _, s := range x.served {
		lists = append(lists, s.Outcome.Accesses)
	}
	if tool := lackingTool(slices.Concat(lists...), filepath.SplitList(t.env.values["PATH"])); tool != "" {
		return "the worker lacks the program " + tool
	}
	for _, accesses := range lists {
		for i := range accesses {
			if why := c.compare(t.env, t.group.Trusted(), &accesses[i], passed); why != "" {
				return why
			}
		}
	}
	if !passed && (c.foreignDatabase || len(x.outcome.Hidden) > 0) {
		return "it did not pass on a worker with another PostgreSQL or other folders"
	}
	// Which times matter is known only to the trace.
	trace, err := x.trace(c.look)
	if err != nil {
		return err.Error()
	}
	for _, input := range trace.Paths {
		if there, ok := c.answer.Digests[input.Name]; ok && there != input.Digest {
			return describePath(input.Name, cas.Digest{1}, cas.Digest{1}) + " on the way to the worker"
		}
	}
	return ""
}

func whollyPassed(v event.Verdict) bool {
	return v.Status == event.Passed && !slices.ContainsFunc(v.Subtests, func(sub event.Verdict) bool { return !whollyPassed(sub) })
}

func timedOut(result output.Result) bool {
	return result.Verdict.Failure != nil && result.Verdict.Failure.Code == event.Timeout
}

// lackingTool names a program that was looked for on PATH in vain, and is here.
func lackingTool(accesses []sandbox.Access, searched []string) string {
	found := map[string]bool{}
	for _, a := range accesses {
		if name := filepath.Base(a.Path); !a.Missing || slices.Contains(searched, filepath.Dir(a.Path)) {
			found[name] = found[name] || !a.Missing
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if !found[name] && slices.ContainsFunc(searched, func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil
		}) {
			return name
		}
	}
	return ""
}

// compare sets the worker's view of a path against this machine's. A system's
// files may differ under a test that passed, and then become foreign.
func (c *receipt) compare(env *environment, trusted []string, a *sandbox.Access, passed bool) string {
	root, aspect := c.look.root, graph.Content
	if a.Ops == sandbox.Stat {
		aspect = graph.Status
	}
	name := c.look.Name(aspect, a.Path)
	here, there := c.look.File(name).Digest, c.answer.Digests[name]
	if here == there || a.Ops == sandbox.Stat && a.Path != root && under(a.Path, root) {
		return ""
	}
	_, shown, _ := strings.Cut(name, " ")
	lacks := "the worker lacks " + shown
	if there != (cas.Digest{}) {
		lacks = shown + " differs on the worker"
	}
	searched := slices.ContainsFunc(filepath.SplitList(env.values["PATH"]), func(dir string) bool {
		return filepath.IsAbs(dir) && (a.Ops == sandbox.Stat && under(a.Path, dir) || filepath.Dir(a.Path) == dir)
	})
	toolchain := slices.ContainsFunc(trusted, func(dir string) bool { return under(dir, a.Path) })
	switch {
	case under(root, a.Path) && aspect == graph.Content && isFolder(a.Path) && there != (cas.Digest{}):
		return "it lists the folder " + shown + ", which holds files that are not sent"
	case under(root, a.Path), !passed:
		return lacks
	case toolchain && (!searched || !a.Missing), !searched && !isSystem(root, a.Path):
		return lacks
	}
	if c.foreign == nil {
		c.foreign = map[string]bool{}
	}
	// The trace is formed as for this machine, and vouch takes the path out.
	c.foreign[a.Path], a.Missing = true, here == cas.Digest{}
	return ""
}

// vouch replaces what a trace says of this machine, where the worker differed,
// by the name of the worker's platform. c is nil for a test that ran here.
func (c *receipt) vouch(paths []actions.Input) []actions.Input {
	if c == nil {
		return paths
	}
	paths = slices.DeleteFunc(paths, func(input actions.Input) bool {
		_, path, _ := strings.Cut(input.Name, " ")
		return c.foreign[path] || c.foreignDatabase && input.Name == databaseName
	})
	if len(c.foreign) > 0 {
		paths = append(paths, actions.Input{Name: platformName, Digest: c.look.plan.platform(platformName)})
	}
	if c.foreignDatabase {
		paths = append(paths, actions.Input{Name: workerDatabaseName, Digest: c.look.plan.platform(workerDatabaseName)})
	}
	return paths
}
