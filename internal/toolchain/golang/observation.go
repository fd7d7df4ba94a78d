package golang

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// testLog is what package testing saw the tests use. It keeps that for the go
// command's own cache, and misses start-up and child processes.
type testLog struct{ variables, paths map[string]bool }

func readLog(dir, text string) testLog {
	log := testLog{map[string]bool{}, map[string]bool{}}
	for line := range strings.Lines(text) {
		switch op, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); op {
		case "getenv":
			log.variables[name] = true
		case "chdir":
			dir = gocmd.Absolute(dir, name)
			log.paths[dir] = true
		case "open", "stat":
			log.paths[gocmd.Absolute(dir, name)] = true
		}
	}
	return log
}

// observation adds to what the sandbox saw all that the code which ran can depend on.
func (p *program) observation(level sandbox.Level, outcome executor.Outcome, traits source.Traits, log testLog) trace.Observation {
	info, root := &p.group.info, p.group.pkg.Module.Toolchain.Root
	seesTimes, others := traits&source.SeesTimes != 0, startedOthers(outcome)
	// A folder's time changes with every save in it, and few programs look at it.
	o := trace.Observation{
		Outcome: outcome, Level: level, Trusted: info.Tools.Trusted,
		FileTimes: seesTimes || others, FolderTimes: seesTimes, SeesPath: traits&source.SeesPath != 0 || log.variables["PATH"] || others,
	}
	if info.Workspace != root {
		o.Workspace = info.Workspace
	}
	if level == sandbox.None {
		paths := slices.Sorted(maps.Keys(log.paths))
		startsPrograms, seesSource := p.group.pkg.OutsideCode()
		o.Accesses, o.SeesPath = loggedAccesses(paths, root, p.scratch), o.SeesPath || startsPrograms
		o.SeesSource = seesSource || traits&source.SeesSource != 0 || slices.ContainsFunc(paths, func(path string) bool {
			return filepath.Ext(path) == ".go" || strings.Contains(path+"/", "/.git/")
		})
	}
	return o
}

// startedOthers reports whether a program ran whose source is not in the key.
func startedOthers(outcome executor.Outcome) bool {
	return outcome.Spawned && (outcome.Program.Execs < 2 || slices.ContainsFunc(outcome.Accesses, func(a sandbox.Access) bool {
		return a.Ops&sandbox.Exec != 0 && !strings.HasPrefix(filepath.Base(a.Path), "ld-")
	}))
}

// loggedAccesses stands in for an observer, with the paths that the test's own
// log names. Its private folders are in scratch.
func loggedAccesses(paths []string, root, scratch string) (accesses []sandbox.Access) {
	for _, path := range paths {
		private := slices.ContainsFunc([]string{scratch, "/proc", "/sys", "/dev"}, func(dir string) bool { return workspace.Within(dir, path) })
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
