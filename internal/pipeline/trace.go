package pipeline

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// execution is one finished process of a task.
type execution struct {
	task    *task
	binary  golang.Binary
	outcome executor.Outcome
	golang.Reading
	// tests are those of Results.
	tests []test
	// parallel says of each, under -race, whether it calls t.Parallel.
	parallel []bool
	database postgres.Result
	served   []served
	// receipt is nil unless it ran on a worker.
	receipt *receipt
	// limit is one of the machine that it met, or nil.
	limit error
}

// unreliable says why an execution can depend on more than its trace, or is "".
func (x *execution) unreliable(root string) string {
	if x.limit != nil {
		return x.limit.Error()
	}
	if x.database.GaveUp {
		return "it stopped waiting for its database"
	}
	if x.database.Unobserved != "" {
		return x.database.Unobserved
	}
	workspace := x.task.group.workspace(root)
	if workspace != root && x.task.level == sandbox.None {
		return "its module lies outside the workspace, where nothing covers its files at sandbox level none"
	}
	outcomes := []sandbox.Outcome{x.outcome.Outcome}
	for _, s := range x.served {
		outcomes = append(outcomes, s.Outcome)
	}
	for _, outcome := range outcomes {
		switch {
		case outcome.Unobserved != "":
			return "its reads could not all be seen: " + outcome.Unobserved
		case x.task.level == sandbox.Observed && len(written(outcome, root))+len(written(outcome, workspace)) > 0:
			return "it wrote to the workspace, which this sandbox level cannot prevent"
		case !x.task.rules.Network && slices.ContainsFunc(outcome.Dials, func(d sandbox.Dial) bool { return !d.Own && !d.Blocked }):
			return "it reached a server outside the sandbox"
		}
	}
	return ""
}

// written lists the workspace's paths that a process tree wrote to.
func written(outcome sandbox.Outcome, root string) []string {
	var paths []string
	for _, a := range outcome.Accesses {
		if name, ok := strings.CutPrefix(a.Path, root+"/"); ok && a.Ops&sandbox.Write != 0 {
			paths = append(paths, name)
		}
	}
	return paths
}

// trace digests what an execution used, by a look that began after it ended. It
// fails if any of that may have differed while the process ran.
func (x *execution) trace(after *look) (*actions.Trace, error) {
	if x.task.group.pkg != nil && (!x.binary.Settled || x.Unreadable) {
		return nil, errors.New("source changed while it was built")
	}
	t, others := x.task, x.startedOthers()
	// A folder's time changes with every save in it, and few programs look at it.
	seen := observation{
		level: t.level, env: t.env, started: x.outcome.Started, accesses: x.outcome.Accesses, trusted: t.group.Trusted(),
		fileTimes: x.SeesTimes || others, folderTimes: x.SeesTimes, seesPath: x.SeesPath || others,
	}
	if t.group.unit != nil {
		seen = observeCommand(t.group.tools, t.command, t.env, t.level, x.outcome)
	} else if t.level == sandbox.None {
		seen.accesses = x.loggedAccesses(after.root, after.plan.scratch.dir)
		startsPrograms, seesSource := t.group.pkg.OutsideCode()
		seen.seesPath = seen.seesPath || startsPrograms
		seen.seesSource = seesSource || x.SeesSource || slices.ContainsFunc(x.Logged, func(path string) bool { return strings.Contains(path+"/", "/.git/") })
	}
	paths, err := seen.digest(t.state, after)
	if err != nil {
		return nil, err
	}
	add := func(name string, digest cas.Digest) { paths = append(paths, actions.Input{Name: name, Digest: digest}) }
	for _, s := range x.served {
		// As with a program that the test starts, nothing tells what a service looks at.
		seen.accesses, seen.fileTimes, seen.seesPath = s.Outcome.Accesses, true, true
		more, err := seen.digest(t.state, after)
		if err != nil {
			return nil, err
		}
		paths = append(paths, more...)
		add(servicePrefix+s.name, t.state.Path(servicePrefix+s.name))
	}
	switch {
	case x.database.Identity != "":
		add(databaseName, cas.Join(x.database.Identity))
	case x.database.Migration != nil && t.state.Path(databaseName) != cas.Digest{}:
		add(databaseName, t.state.Path(databaseName))
	case x.database.Connected:
		return nil, errors.New("what its database was made from is not known")
	}
	if !t.rules.Sandbox {
		for _, name := range x.Variables {
			add(variablePrefix+name, t.state.Path(variablePrefix+name))
		}
	}
	if t.rules.MaxAge > 0 {
		add(expiryPrefix+strconv.FormatInt(x.outcome.Started.Add(t.rules.MaxAge).UnixNano(), 10), unexpired)
	}
	return &actions.Trace{Code: x.Code, Snapshot: t.group.Snapshot(), Paths: x.receipt.vouch(paths)}, nil
}

// startedOthers reports whether a program ran whose source is not in the key.
func (x *execution) startedOthers() bool {
	return x.outcome.Spawned && (x.outcome.Program.Execs < 2 || slices.ContainsFunc(x.outcome.Accesses, func(a sandbox.Access) bool {
		return a.Ops&sandbox.Exec != 0 && !strings.HasPrefix(filepath.Base(a.Path), "ld-")
	}))
}

// loggedAccesses stands in for an observer, with the paths that the test's own
// log names. Its private folders are in scratch.
func (x *execution) loggedAccesses(root, scratch string) []sandbox.Access {
	var accesses []sandbox.Access
	for _, path := range x.Logged {
		if path != root && under(path, root) || slices.ContainsFunc([]string{scratch, "/proc", "/sys", "/dev"}, func(dir string) bool { return under(dir, path) }) {
			continue
		}
		accesses = append(accesses, sandbox.Access{Path: path, Ops: sandbox.Read})
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			accesses = append(accesses, sandbox.Access{Path: target, Ops: sandbox.Read})
		}
	}
	return accesses
}
