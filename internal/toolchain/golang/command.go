package golang

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

const (
	logName      = "testlog"
	coverName    = "cover"
	countersName = "gocoverdir"
)

// Run is one process of a package's test binary.
type Run struct {
	Binary Binary
	Tests  []string
	// Args are the user's own, for the tests.
	Args []string
	Env  []string
	// Timeout is zero for none.
	Timeout time.Duration
	Seed    int64
}

// Action forms the command, as `go test` would.
func (p *Package) Action(run Run) executor.Action {
	o := p.Options
	a := executor.Action{
		Program: run.Binary.Path, Dir: p.Dir, Env: append(slices.Clip(run.Env), "PWD="+p.Dir),
		Marker: output.Marker, Files: map[string]int64{logName: 0},
		Args: slices.Concat([]string{
			"-test.testlogfile=" + executor.Folder + "/" + logName, "-test.paniconexit0", "-test.timeout=" + run.Timeout.String(), "-test.v=test2json",
		}, p.selection(run.Tests), o.runArgs),
	}
	a.Readable, a.Shared = p.Folders()
	if run.Timeout > 0 {
		// The binary's own alarm comes first, and prints where each test was.
		a.Timeout = run.Timeout + min(max(run.Timeout/2, 2*time.Second), time.Minute)
	}
	if run.Binary.Probed {
		a.Files[hitsName] = hitsSize
	}
	if o.Cover {
		a.Files[coverName], a.Args = 0, append(a.Args, "-test.coverprofile="+executor.Folder+"/"+coverName)
		// Child processes leave their counters here, and the binary adds them to its own.
		const counters = executor.Folder + "/" + countersName
		a.Env = slices.DeleteFunc(a.Env, func(pair string) bool { return strings.HasPrefix(pair, "GOCOVERDIR=") })
		a.Folders, a.Env, a.Args = []string{countersName}, append(a.Env, "GOCOVERDIR="+counters), append(a.Args, "-test.gocoverdir="+counters)
	}
	if o.Count > 1 {
		a.Args = append(a.Args, "-test.count="+strconv.Itoa(o.Count))
	}
	if o.FailFast {
		a.Args = append(a.Args, "-test.failfast")
	}
	if o.shuffle {
		a.Args = append(a.Args, "-test.shuffle="+strconv.FormatInt(run.Seed, 10))
	}
	a.Args = append(a.Args, run.Args...)
	return a
}

// selection names no test when all are to run: Linux limits an argument to 128 KiB.
func (p *Package) selection(tests []string) []string {
	narrowed := slices.ContainsFunc(tests, p.Options.Narrows)
	if len(tests) > 1 && len(tests) == len(p.Tests) && !narrowed {
		return nil
	}
	args := p.Options.selection(tests)
	if !narrowed {
		args[0] += p.readInnerPattern()
	}
	return args
}

// Workspace is the folder that its tests see copy-on-write. That is its module,
// if a go.work has brought it in from outside the workspace's root.
func (p *Package) Workspace() string {
	if root := p.module.toolchain.root; within(root, p.Dir) {
		return root
	}
	return p.module.env.dir
}

// Folders adds to those of the tools the user's own modules outside the Workspace.
func (p *Package) Folders() (readable, shared []string) {
	readable, shared = p.Tools.Folders()
	workspace := p.Workspace()
	if root := p.module.toolchain.root; !within(workspace, root) {
		readable = append(readable, root)
	}
	for _, file := range p.module.listing.Watch.Files {
		if dir := filepath.Dir(file); filepath.Base(file) == "go.mod" && !within(workspace, dir) {
			readable = append(readable, resolved(dir))
		}
	}
	return readable, shared
}
