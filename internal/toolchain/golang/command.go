package golang

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

const (
	logName   = "testlog"
	coverName = "cover"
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
	if len(tests) > 1 && len(tests) == len(p.Tests) && !slices.ContainsFunc(tests, p.Options.Narrows) {
		return nil
	}
	return p.Options.selection(tests)
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// Trusted lists the folders whose files are known by a version in the key.
func (p *Package) Trusted() []string { return p.module.trusted() }

func (m *goModule) readTrusted() []string {
	return []string{resolved(m.env.Settings["GOROOT"]), resolved(m.env.Settings["GOMODCACHE"])}
}

// Folders lists what a process that uses the toolchain must be able to read, and
// to write, even if it lies in the user's home.
func (p *Package) Folders() (readable, shared []string) {
	readable = slices.Clone(p.Trusted())
	for _, file := range p.module.listing.Watch.Files {
		if dir := filepath.Dir(file); filepath.Base(file) == "go.mod" && !within(p.module.toolchain.root, dir) {
			readable = append(readable, resolved(dir))
		}
	}
	if cache := p.module.env.Settings["GOCACHE"]; filepath.IsAbs(cache) {
		shared = []string{resolved(cache)}
	}
	return readable, shared
}

// Variable is one entry of a test's environment.
type Variable struct {
	Name, Value string
	// Incidental says that the value is this machine's way to find something,
	// and stays out of the key.
	Incidental bool
}

// passedOn are the variables of the Go runtime and toolchain that reach a test
// if the user has set them.
var (
	passedOn = slices.Concat(targetSettings, cgoSettings,
		strings.Fields(`GODEBUG GOTRACEBACK GOMAXPROCS GOGC GOMEMLIMIT GORACE GO111MODULE GOTOOLCHAIN`))
	passedOnIncidental = strings.Fields(`GOROOT GOWORK`)
)

// Variables returns what the toolchain adds to a test's environment. With them,
// a go command that the test starts finds its caches despite the private HOME.
func (p *Package) Variables() []Variable {
	env := p.module.env
	path := filepath.Join(env.Settings["GOROOT"], "bin") + string(os.PathListSeparator) + os.Getenv("PATH")
	variables := []Variable{{"PATH", path, true}}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH"} {
		variables = append(variables, Variable{name, env.Settings[name], true})
	}
	for _, name := range slices.Concat(passedOn, passedOnIncidental) {
		value := os.Getenv(name)
		switch {
		case name == "GOFLAGS":
			value = env.Settings[name] // It may come from `go env -w`.
		case name == "GOWORK" && env.Alone:
			value = "off"
		}
		if value != "" {
			variables = append(variables, Variable{name, value, filepath.IsAbs(value) && slices.Contains(passedOnIncidental, name)})
		}
	}
	return variables
}
