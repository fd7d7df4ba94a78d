package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// systemFolders hold files that every checkout on a machine reaches by the same
// name, and whose modification times no test is taken to depend on.
var systemFolders = strings.Fields("/bin /etc /lib /lib32 /lib64 /libx32 /nix /opt /run /sbin /snap /usr /var /System /Library /private")

// execution is one finished process of a task.
type execution struct {
	task    *task
	binary  golang.Binary
	outcome executor.Outcome
	golang.Reading
}

// unreliable says why an execution can depend on more than its trace, or is "".
func (x *execution) unreliable(root string) string {
	switch {
	case x.outcome.Unobserved != "":
		return "its reads could not all be seen: " + x.outcome.Unobserved
	case x.task.level == sandbox.Observed && len(x.written(root)) > 0:
		return "it wrote to the workspace, which this sandbox level cannot prevent"
	}
	for _, dial := range x.outcome.Dials {
		if !dial.Own && !dial.Blocked && !x.task.rules.Network {
			return "it reached a server outside the sandbox"
		}
	}
	return ""
}

// written lists the workspace's paths that the process tree wrote to.
func (x *execution) written(root string) []string {
	var paths []string
	for _, a := range x.outcome.Accesses {
		if name, ok := strings.CutPrefix(a.Path, root+"/"); ok && a.Ops&sandbox.Write != 0 {
			paths = append(paths, name)
		}
	}
	return paths
}

// trace digests what an execution used, by a look that began after it ended. It
// fails if any of that may have differed while the process ran.
func (x *execution) trace(after *look) (*actions.Trace, error) {
	if !x.binary.Settled || x.Unreadable {
		return nil, errors.New("source changed while it was built")
	}
	t := x.task
	trace := &actions.Trace{Code: x.Code, Snapshot: t.group.Snapshot()}
	now := state{t.group.Package, after, t.env}
	for _, use := range x.uses(after) {
		file := now.path(use.name)
		if !file.Since.Before(x.outcome.Started) || use.seen && use.missing != (file.Digest == cas.Digest{}) ||
			use.wide && file.Digest != t.state.Path(use.name) {
			_, what, _ := strings.Cut(use.name, " ")
			if use.wide {
				what = "the workspace"
			}
			return nil, fmt.Errorf("%s changed while it ran", what)
		}
		trace.Paths = append(trace.Paths, actions.Input{Name: use.name, Digest: file.Digest})
	}
	if t.rules.MaxAge > 0 {
		expiry := x.outcome.Started.Add(t.rules.MaxAge).UnixNano()
		trace.Paths = append(trace.Paths, actions.Input{Name: expiryPrefix + strconv.FormatInt(expiry, 10), Digest: unexpired})
	}
	return trace, nil
}

// use is a name for a trace's paths.
type use struct {
	name string
	// seen says that the sandbox saw whether the path was missing.
	seen, missing bool
	// wide says that it stands for many files, of which some may have gone.
	wide bool
}

func (x *execution) uses(l *look) []use {
	t := x.task
	uses, accesses := []use(nil), x.outcome.Accesses
	searched := filepath.SplitList(t.env.values["PATH"])
	seesPath, others := x.SeesPath, x.startedOthers()
	if t.level == sandbox.None {
		// A program that it starts may read Go source too.
		uses, accesses = []use{{name: dataName, wide: true}}, x.loggedAccesses(l.root)
		if seesPath {
			uses[0].name = treeName
		}
	}
	pinned := false
	for _, a := range accesses {
		inside := under(l.root, a.Path)
		switch {
		case !inside && !a.Missing && slices.ContainsFunc(t.group.Trusted(), func(dir string) bool { return under(dir, a.Path) }):
			continue
		case !inside && a.Ops == sandbox.Stat && under(a.Path, l.root):
			continue // A folder above the workspace exists wherever that is.
		}
		onPath := slices.Contains(searched, filepath.Dir(a.Path))
		system := !inside && (onPath || isSystem(l.root, a.Path))
		// Another checkout may reach another file by the same relative name.
		pinned, seesPath = pinned || !inside && !system, seesPath || onPath

		aspect := graph.Status
		if a.Ops&(sandbox.Read|sandbox.List|sandbox.Exec) != 0 || a.Ops&sandbox.Write != 0 && isFolder(a.Path) {
			aspect = graph.Content // A folder can be removed only if it is empty.
		}
		uses = append(uses, use{name: l.Name(aspect, a.Path), seen: t.level != sandbox.None, missing: a.Missing})
		if !a.Missing && !system && (x.SeesTimes || others && !isFolder(a.Path)) {
			uses = append(uses, use{name: l.Name(graph.ModTime, a.Path)})
		}
	}
	if pinned {
		uses = append(uses, use{name: checkoutName})
	}
	if seesPath || others {
		uses = append(uses, use{name: variablePrefix + "PATH"})
	}
	if !t.rules.Sandbox {
		for _, name := range x.Variables {
			uses = append(uses, use{name: variablePrefix + name})
		}
	}
	return uses
}

// startedOthers reports whether a program ran whose source is not in the key.
func (x *execution) startedOthers() bool {
	return x.outcome.Spawned && (x.outcome.Program.Execs < 2 || slices.ContainsFunc(x.outcome.Accesses, func(a sandbox.Access) bool {
		return a.Ops&sandbox.Exec != 0 && !strings.HasPrefix(filepath.Base(a.Path), "ld-")
	}))
}

// loggedAccesses stands in for an observer, with the paths that the test's own
// log names. Its private folders are gone by now.
func (x *execution) loggedAccesses(root string) []sandbox.Access {
	var accesses []sandbox.Access
	for _, path := range x.Logged {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		} else if !under(root, path) && strings.Contains(path, "/"+scratchPrefix()) {
			continue
		}
		if !under("/proc", path) && !under("/sys", path) && !under("/dev", path) && !strings.Contains(strings.TrimPrefix(path, root), "/"+scratchPrefix()) &&
			(path == root || !under(path, root)) {
			accesses = append(accesses, sandbox.Access{Path: path, Ops: sandbox.Read})
		}
	}
	return accesses
}

func isSystem(root, path string) bool {
	return slices.ContainsFunc(systemFolders, func(dir string) bool { return under(dir, path) && !under(dir, root) })
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// under reports whether path is dir or lies below it.
func under(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
