package golang

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/sandbox"
)

// Reading is what one process of a test binary showed.
type Reading struct {
	// Results follow the order of the run's tests.
	Results []output.Result
	// Code is what they depend on in the source. Unreadable says that it is not
	// known, because a file changed since the plan.
	Code       []actions.Input
	Unreadable bool
	// NeedsPlainBuild says that probes may have changed the verdict.
	NeedsPlainBuild bool
	// SeesTimes and SeesPath say that the code can depend on the modification
	// times of files, and on PATH.
	SeesTimes, SeesPath bool
	// SeesSource says that it may read Go files as data.
	SeesSource bool
	// Variables may have been looked for in the environment.
	Variables []string
	// Logged holds the paths that package testing saw the tests use. It misses
	// start-up and child processes.
	Logged []string
	// Profile is the coverage profile, if one was asked for.
	Profile []byte
}

// Read interprets an outcome of the action for run.
func (p *Package) Read(run Run, outcome executor.Outcome) Reading {
	r := Reading{Profile: outcome.Files[coverName]}
	r.Results = output.Read(p.process(run, outcome))
	if v := &r.Results[0].Verdict; p.Tests[0].StartUp && v.Failure != nil && v.Failure.Code == event.NotStarted {
		v.Status, v.Failure = event.Passed, nil
	}
	var reach source.Reach
	if run.Binary.Probed {
		entered, reported := p.entered(outcome.Files[hitsName])
		// A copy of the binary, or a child that ends early, reports nothing.
		starts := max(outcome.Program.Execs, 1)
		copied := outcome.Program.Ops&sandbox.Read != 0 && (!p.root.HashesItself || outcome.Program.Reads != starts)
		unseen := reported < starts || copied || outcome.Program.Ops&sandbox.Write != 0
		reach = p.program().Reach(source.Run{Tests: run.Tests, Entered: entered, Unseen: unseen, StartedItself: outcome.Program.Execs > 1})
		failed := slices.ContainsFunc(r.Results, func(result output.Result) bool {
			return result.Verdict.Status == event.Failed && result.Verdict.Failure.Code != event.Timeout
		})
		r.NeedsPlainBuild = !unseen && (reach.Traits&source.SeesAllocations != 0 || failed && reach.Traits&(source.SeesFunctions|source.Reorders) != 0)
	} else {
		reach = p.everything()
	}
	r.Code, r.Unreadable = make([]actions.Input, len(reach.Nodes)), reach.Unreadable
	for i, node := range reach.Nodes {
		r.Code[i] = actions.Input{Name: node, Digest: reach.Digests[i]}
	}
	variables := r.readLog(p.Dir, string(outcome.Files[logName]))
	r.SeesTimes, r.SeesPath = reach.Traits&source.SeesTimes != 0, reach.Traits&source.SeesPath != 0 || variables["PATH"]
	r.SeesSource = reach.Traits&source.SeesSource != 0
	for _, word := range reach.Words {
		variables[word] = true
	}
	r.Variables = slices.Sorted(maps.Keys(variables))
	return r
}

// process words an outcome for package output.
func (p *Package) process(run Run, outcome executor.Outcome) output.Process {
	process := output.Process{
		Output: outcome.Output, Tests: run.Tests, ExitCode: outcome.ExitCode, Signal: outcome.Signal, TimedOut: outcome.TimedOut,
		MarksErrors: p.MarksErrors(), Root: p.module.toolchain.root, Locate: p.locate, Source: p.line,
	}
	// Package testing completes its log only once the tests have run.
	if bytes.HasSuffix(outcome.Files[logName], []byte("\n")) {
		process.Output, process.Finished = framed(outcome.Output), !p.Tests[0].StartUp
	}
	if hits := outcome.Files[hitsName]; run.Binary.Probed && len(hits) > hitsSize {
		entered := sync.OnceValue(func() []string {
			nodes, _ := p.entered(hits)
			return nodes
		})
		process.Entered = func(test string) bool {
			return slices.ContainsFunc(entered(), func(node string) bool { return strings.HasSuffix(node, " "+test) })
		}
	}
	return process
}

// MarksErrors reports whether package testing marks the text of t.Error.
func (p *Package) MarksErrors() bool {
	_, release, _ := strings.Cut(p.module.env.Settings["GOVERSION"], "go1.")
	var minor int
	_, _ = fmt.Sscanf(release, "%d", &minor) // A version of another form counts as old.
	return minor >= 27
}

// framed restores the marks that a TestMain lost by setting -test.v. Unless the
// tests were announced, the final PASS stays text: it may stand for a skip.
func framed(plain []byte) []byte {
	if bytes.IndexByte(plain, output.Marker) >= 0 {
		return plain
	}
	var text []byte
	announced := false
	for line := range bytes.Lines(plain) {
		bare := bytes.TrimLeft(line, " ")
		announced = announced || bytes.HasPrefix(line, []byte("=== RUN "))
		if bytes.HasPrefix(line, []byte("=== ")) || bytes.HasPrefix(bare, []byte("--- ")) && bytes.HasSuffix(line, []byte("s)\n")) ||
			announced && string(line) == "PASS\n" {
			text, line = append(text, output.Marker), bare
		}
		text = append(text, line...)
	}
	return text
}

// readLog returns the variables in the log that package testing keeps for the
// go command's own cache, and notes the paths.
func (r *Reading) readLog(dir, log string) map[string]bool {
	variables, paths := map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(log) {
		switch op, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); op {
		case "getenv":
			variables[name] = true
		case "chdir":
			dir = resolve(dir, name)
			paths[dir] = true
		case "open", "stat":
			paths[resolve(dir, name)] = true
		}
	}
	r.Logged = slices.Sorted(maps.Keys(paths))
	return variables
}

// IsFunction reports whether a name in Code stands for a function that ran.
func IsFunction(name string) bool { return source.IsFunction(name) }
