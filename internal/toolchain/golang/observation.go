package golang

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/probe"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// account is what a run of a test binary is known to have used, from all who saw any of it.
type account struct {
	executor.Outcome
	level sandbox.Level
	// hits is nil without probes.
	hits probe.Hits
	// variables and named are those that package os was given.
	variables, named map[string]bool
	// logged says that nothing observed it, and that Accesses hold all that it did through package os.
	logged bool
	// moved says that a process changed its working folder. It is known only with logged.
	moved bool
}

// terminalVariables are read at start-up by many libraries. No test has a terminal, under go test either.
var terminalVariables = []string{"TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"}

// account lets the binary's own logs stand in for an observer where there is none.
func (p *program) account(l toolchain.Launch, outcome executor.Outcome) account {
	a := account{Outcome: outcome, level: l.Level, hits: outcome.Files[probe.HitsName], variables: map[string]bool{}, named: map[string]bool{}}
	a.readTestLog(p.group.info.Dir, string(outcome.Files[probe.TestLogName]))
	if l.Level != sandbox.None {
		return a
	}
	log := probe.ReadLog(outcome.Files[probe.LogName], a.hits, filepath.Base(p.binary.Path))
	for _, name := range slices.Concat(log.Variables, log.EarlyVariables) {
		if !slices.Contains(terminalVariables, name) || slices.Contains(log.Variables, name) {
			a.variables[name] = true
		}
	}
	// Package time reads the zones that this variable names by itself.
	_, zones := l.Env.Values["ZONEINFO"]
	a.logged, a.moved = !log.Partial && !log.Spawned && !zones, log.Moved
	a.Accesses, a.Program, a.Spawned = slices.Concat(log.Accesses, p.namedAccesses(a.named)), log.Program, log.Spawned || log.Program.Execs > 1
	for _, access := range log.Accesses {
		a.named[access.Path] = true
	}
	return a
}

// readTestLog takes what package testing keeps for the go command's own cache.
func (a *account) readTestLog(dir, text string) {
	for line := range strings.Lines(text) {
		switch op, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); op {
		case "getenv":
			a.variables[name] = true
		case "chdir":
			dir = gocmd.Absolute(dir, name)
			a.named[dir] = true
		case "open", "stat":
			a.named[gocmd.Absolute(dir, name)] = true
		}
	}
}

// namedAccesses counts as read some paths and what they now lead to, but for the test's private ones.
func (p *program) namedAccesses(paths map[string]bool) (accesses []sandbox.Access) {
	root := p.group.pkg.Module.Toolchain.Root
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		private := slices.ContainsFunc([]string{p.scratch, "/proc", "/sys", "/dev"}, func(dir string) bool { return workspace.Within(dir, path) })
		if private || path != root && workspace.Within(path, root) {
			continue
		}
		accesses = append(accesses, sandbox.Access{Path: path, Ops: sandbox.Read})
		if target := gocmd.RealPath(path); target != path {
			accesses = append(accesses, sandbox.Access{Path: target, Ops: sandbox.Read})
		}
	}
	return accesses
}

// observation adds to an account all that the code which ran can depend on.
func (p *program) observation(a account, traits source.Traits) trace.Observation {
	info := &p.group.info
	o := trace.Observation{
		Outcome: a.Outcome, Level: a.level, Trusted: info.Tools.Trusted, Others: trace.LaterPrograms,
		SeesTime: p.seesTime(a, traits), SeesPath: traits&source.SeesPath != 0 || a.variables["PATH"] || startedOthers(a.Outcome),
	}
	if info.Workspace != p.group.pkg.Module.Toolchain.Root {
		o.Workspace = info.Workspace
	}
	if a.level != sandbox.None {
		return o
	}
	traits |= p.group.pkg.LinkedTraits()
	if o.Logged = a.logged && traits&source.CallsKernel == 0 && (!a.moved || traits&source.OpensRoot == 0); o.Logged {
		o.ChangesFiles = traits&source.ChangesFiles != 0
		return o
	}
	o.SeesPath = o.SeesPath || traits&source.StartsPrograms != 0
	o.SeesSource = traits&source.SeesSource != 0 || slices.ContainsFunc(slices.Collect(maps.Keys(a.named)), func(path string) bool {
		return filepath.Ext(path) == ".go" || strings.Contains(path+"/", "/.git/")
	})
	return o
}

// seesTime says which modification times the binary's own code can have learnt.
func (p *program) seesTime(a account, traits source.Traits) func(sandbox.Access) bool {
	if traits&source.SeesTimes == 0 {
		return nil
	}
	asked, known := a.hits.Times()
	if !known || traits&source.StatsItself != 0 || a.hits.Processes() < a.Program.Execs || p.group.pkg.UsesProfile() {
		// To learn where it is, a process looks at its folder.
		return func(used sandbox.Access) bool { return used.Path != p.group.info.Dir || a.named[used.Path] }
	} else if asked.Empty() {
		return nil
	}
	asked, started, elsewhere := slices.Clone(asked), a.Started, a.Digests != nil
	return func(used sandbox.Access) bool {
		info, err := os.Lstat(used.Path)
		return elsewhere || err != nil || !stamp.Of(info).Before(started) || asked.Has(info.ModTime(), probe.ModTime) ||
			traits&source.SeesStatusTimes != 0 && asked.Has(info.ModTime(), probe.SysElsewhere) ||
			traits&source.TakesStatus != 0 && asked.Has(info.ModTime(), probe.SysInModule)
	}
}

// startedOthers reports whether a program ran whose source is not in the key.
func startedOthers(outcome executor.Outcome) bool {
	return outcome.Spawned && (outcome.Program.Execs < 2 || slices.ContainsFunc(outcome.Accesses, func(a sandbox.Access) bool {
		return a.Ops&sandbox.Exec != 0 && !strings.HasPrefix(filepath.Base(a.Path), "ld-")
	}))
}
