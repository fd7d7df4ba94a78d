package cluster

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
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Receipt is a worker's account of one process. It counts only if the worker saw
// the workspace as it is here, and nothing of the worker's own can be why a test
// failed or skipped.
type Receipt struct {
	// Problem, if not empty, says why the process has no verdict.
	Problem string
	// Reused says that a worker ran it for an earlier run. Only a result that may be cached counts then.
	Reused bool
	// Outcome's Started is when it was sent. Its Files are there after Unpack.
	Outcome executor.Outcome
	Used    servers.Used
	// Migration holds the migrate command that made its database, if one did. It is among the processes to verify.
	Migration []trace.Observation
	// View began after it was back.
	View *trace.View

	files map[string]sparseFile
	// schema is what the worker's database was made from.
	schema []sandbox.Access
	// foreign holds the paths outside the workspace that differ on the worker, and
	// foreignDatabase says that its PostgreSQL does.
	foreign         map[string]bool
	foreignDatabase bool
}

// receipt gives paths the client's root, where the worker had another. That fails
// if the process reached for the one or stepped out of the other.
func (b *batchAnswer) receipt(i int, sent time.Time, after *trace.View) *Receipt {
	o, there, root := &b.Outcomes[i], b.Root, after.Root
	r := &Receipt{Problem: o.Problem, Reused: b.Reused, Outcome: o.Outcome, Used: o.Used, View: after, files: o.Files, schema: moved(b.Schema, there, root)}
	if r.Outcome.Started, r.Outcome.Digests = sent, b.Digests; there == root {
		return r
	}
	for _, a := range o.accesses() {
		beside := !workspace.Within(there, a.Path) && filepath.Dir(a.Path) != "/" && workspace.Within(filepath.Dir(a.Path), there) && (a.Ops != sandbox.Stat || !workspace.Within(a.Path, there))
		if beside || workspace.Within(root, a.Path) || a.Missing && workspace.Within(a.Path, root) {
			r.Problem = "it depends on the checkout's path, which a worker without namespaces cannot give it"
		}
	}
	r.Outcome.Output = bytes.ReplaceAll(r.Outcome.Output, []byte(there), []byte(root))
	r.Outcome.Accesses = moved(r.Outcome.Accesses, there, root)
	for i := range r.Used.Services {
		outcome := &r.Used.Services[i].Outcome
		outcome.Accesses = moved(outcome.Accesses, there, root)
	}
	return r
}

// moved leaves out the folders above the worker's root, which exist wherever that is.
func moved(accesses []sandbox.Access, there, root string) (moved []sandbox.Access) {
	for _, a := range accesses {
		if workspace.Within(there, a.Path) {
			a.Path = root + strings.TrimPrefix(a.Path, there)
		} else if a.Ops == sandbox.Stat && workspace.Within(a.Path, there) {
			continue
		}
		moved = append(moved, a)
	}
	return moved
}

// Unpack returns the outcome with its files, which are large, and keeps neither those nor the output.
func (r *Receipt) Unpack() executor.Outcome {
	outcome := r.Outcome
	outcome.Files = map[string][]byte{}
	for name, file := range r.files {
		outcome.Files[name] = file.bytes()
	}
	r.Outcome.Output, r.files = nil, nil
	return outcome
}

// Verify says why the worker's run does not count, or gives "". processes are what was
// observed of it, its own first. They are amended to hold for this machine.
func (r *Receipt) Verify(state trace.State, processes []trace.Observation, passed bool) string {
	switch database := r.Used.Database; {
	case r.Outcome.Unobserved != "":
		return "the worker could not see all its reads"
	case slices.ContainsFunc(r.Used.Services, func(s servers.Served) bool { return s.Failure != "" || s.Outcome.Unobserved != "" }):
		return "a service failed on the worker"
	case database.Unobserved != "":
		return database.Unobserved
	case database.GaveUp:
		return "the worker's database was not ready for it"
	case r.Migration != nil, database.Connected && cas.Join(database.Identity) != state.Path(trace.Database):
		r.foreignDatabase, processes[0].Accesses = true, slices.Concat(processes[0].Accesses, r.schema)
	}
	var all []sandbox.Access
	for _, p := range processes {
		all = append(all, p.Accesses...)
	}
	if tool := lackingTool(all, state.Env.Path()); tool != "" {
		return "the worker lacks the program " + tool
	}
	for _, p := range processes {
		for i := range p.Accesses {
			if why := r.compare(state.Env, p.Trusted, &p.Accesses[i], passed); why != "" {
				return why
			}
		}
	}
	if !passed && r.Migration != nil {
		return "it did not pass with the database that a worker had migrated"
	} else if !passed && (r.foreignDatabase || len(r.Outcome.Hidden) > 0) {
		return "it did not pass on a worker with another PostgreSQL or other folders"
	}
	return ""
}

// Differs names one of a trace's paths that the worker saw otherwise, or gives "".
// Which modification times matter is known only to the trace.
func (r *Receipt) Differs(paths []actions.Input) string {
	for _, input := range paths {
		if there, ok := r.Outcome.Digests[input.Name]; ok && there != input.Digest {
			return trace.DescribeChange(input.Name, cas.Digest{1}, cas.Digest{1}) + " on the way to the worker"
		}
	}
	return ""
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
func (r *Receipt) compare(env *environ.Environment, trusted []string, a *sandbox.Access, passed bool) string {
	root, aspect := r.View.Root, graph.Content
	if a.Ops == sandbox.Stat {
		aspect = graph.Status
	}
	name := r.View.Name(aspect, a.Path)
	here, there := r.View.File(name).Digest, r.Outcome.Digests[name]
	if here == there || a.Ops == sandbox.Stat && a.Path != root && workspace.Within(a.Path, root) {
		return ""
	}
	_, shown, _ := strings.Cut(name, " ")
	lacks := "the worker lacks " + shown
	if there != (cas.Digest{}) {
		lacks = shown + " differs on the worker"
	}
	searched := slices.ContainsFunc(env.Path(), func(dir string) bool {
		return filepath.IsAbs(dir) && (a.Ops == sandbox.Stat && workspace.Within(a.Path, dir) || filepath.Dir(a.Path) == dir)
	})
	toolchain := slices.ContainsFunc(trusted, func(dir string) bool { return workspace.Within(dir, a.Path) })
	switch {
	case workspace.Within(root, a.Path) && aspect == graph.Content && workspace.IsFolder(a.Path) && there != (cas.Digest{}):
		return "it lists the folder " + shown + ", which holds files that are not sent"
	case workspace.Within(root, a.Path), !passed:
		return lacks
	case toolchain && (!searched || !a.Missing), !searched && !trace.IsSystem(root, a.Path):
		return lacks
	}
	if r.foreign == nil {
		r.foreign = map[string]bool{}
	}
	// The trace is formed as for this machine, and Vouch takes the path out.
	r.foreign[a.Path], a.Missing = true, here == cas.Digest{}
	return ""
}

// Vouch replaces what a trace says of this machine, where the worker differed,
// by the name of the worker's platform. r is nil for a process that ran here.
func (r *Receipt) Vouch(t *actions.Trace, state trace.State) {
	if r == nil {
		return
	}
	t.Paths = slices.DeleteFunc(t.Paths, func(input actions.Input) bool {
		_, path, _ := strings.Cut(input.Name, " ")
		return r.foreign[path] || r.foreignDatabase && input.Name == trace.Database
	})
	if len(r.foreign) > 0 {
		t.Paths = append(t.Paths, state.Input(trace.Platform))
	}
	if r.foreignDatabase {
		t.Paths = append(t.Paths, state.Input(trace.WorkerDatabase))
	}
}
