package golang

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/direct"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
	"github.com/assay-build/assay/internal/toolchain/golang/probe"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

func (p *program) Read(l toolchain.Launch, outcome executor.Outcome) toolchain.Evidence {
	e := toolchain.Evidence{Results: p.results(l, outcome), Coverage: outcome.Files[coverName]}
	pkg := p.group.pkg
	e.Products = p.counters(outcome)
	var reach source.Reach
	a := p.account(l, outcome)
	own, starts := a.Program, max(a.Program.Execs, 1)
	unseen := own.Ops&sandbox.Write != 0 || own.Ops&sandbox.Read != 0 && (!pkg.Root.HashesItself || own.Reads != starts)
	looked := unseen
	failed := slices.ContainsFunc(e.Results, func(result toolchain.Result) bool {
		return result.Verdict.Status == event.Failed && result.Verdict.Failure.Code != event.Timeout
	})
	if p.binary.Probed {
		// A copy of the binary, or a child that ends early, reports nothing.
		unseen = unseen || a.hits.Processes() < starts
		run := source.Run{Tests: l.Tests, Entered: p.group.slots().Entered(a.hits), Unseen: unseen, StartedItself: own.Execs > 1}
		reach, looked = pkg.Program().Reach(run), unseen
		e.NeedsPlain = !unseen && (reach.Traits&source.SeesAllocations != 0 || failed && reach.Traits&(source.SeesFunctions|source.Reorders) != 0)
		if l.Level == sandbox.None && !a.logged && (reach.Traits|pkg.LinkedTraits())&source.StartsPrograms != 0 {
			reach = pkg.Program().Widen(reach) // A program that it started may have run the binary again.
		}
	} else {
		reach = pkg.Everything()
	}
	e.Code = make([]actions.Input, len(reach.Nodes))
	for i, node := range reach.Nodes {
		e.Code[i] = actions.Input{Name: node, Digest: reach.Digests[i]}
	}
	if !p.binary.Settled || reach.Unreadable {
		e.Unknown = "source changed while it was built"
	}
	// An inner testing.RunTests obeys -test.run, which names only this process's tests.
	ranNone := func(r toolchain.Result) bool { return strings.Contains(r.Output, "testing: warning: no tests to run") }
	// Package testing says the same of a test whose subtests all ran apart.
	emptied := l.Piece != nil && len(l.Piece.Apart) > 0 && p.group.inner() == ""
	if !emptied && !pkg.Tests[0].StartUp && (len(l.Tests) == 1 || len(l.Tests) < len(pkg.Tests)) && slices.ContainsFunc(e.Results, ranNone) {
		e.Unknown = `an inner run of tests found none to run, which go test may run; a rule with process = "package" lets it`
	}
	if p.binary.Member != "" {
		// A test that looks into its binary must not find other packages there. With no observer, its
		// log shows that it did so itself, and a failure may come of a program that did.
		looked = looked || l.Level == sandbox.None && (failed && !a.logged && reach.Traits&source.StartsPrograms != 0 || p.isIn(a.named))
		e.NeedsPlain = e.NeedsPlain || looked || bytes.Contains(outcome.Output, []byte(direct.GateFailure))
	}
	e.Observation, e.Race = p.observation(a, reach.Traits), raceReport(e.Results)
	for _, word := range reach.Words {
		a.variables[word] = true
	}
	e.Variables = slices.Sorted(maps.Keys(a.variables))
	return e
}

// counters returns the raw coverage data that -test.gocoverdir asks for. The binary would find that folder from its package's.
func (p *program) counters(outcome executor.Outcome) map[string][]byte {
	files := map[string][]byte{}
	for name, data := range outcome.Files {
		if name, ok := strings.CutPrefix(name, countersName+"/"); ok {
			files[filepath.Join(gocmd.Absolute(p.group.info.Dir, p.group.pkg.Options.Values["gocoverdir"]), name)] = data
		}
	}
	return files
}

// isIn reports whether the binary is among some paths.
func (p *program) isIn(paths map[string]bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(paths)), func(path string) bool {
		return filepath.Base(path) == filepath.Base(p.binary.Path) || path == "/proc/self/exe"
	})
}

// results has one for each of the launch's tests.
func (p *program) results(l toolchain.Launch, outcome executor.Outcome) []toolchain.Result {
	info, root := &p.group.info, p.group.pkg.Module.Toolchain.Root
	process := output.Process{
		Output: outcome.Output, Tests: l.Tests, ExitCode: outcome.ExitCode, Signal: outcome.Signal, TimedOut: outcome.TimedOut,
		MarksErrors: info.MarksErrors, Root: root, Locate: p.group.pkg.Locate,
		Source: func(file string, line int) string { return workspace.SourceLine(filepath.Join(root, file), line) },
	}
	// Package testing completes its log only once the tests have run.
	if bytes.HasSuffix(outcome.Files[probe.TestLogName], []byte("\n")) {
		process.Output, process.Finished = framed(outcome.Output), !info.Tests[0].StartUp
	}
	if hits := probe.Hits(outcome.Files[probe.HitsName]); p.binary.Probed && hits.Processes() > 0 {
		entered := sync.OnceValue(func() []string { return p.group.slots().Entered(hits) })
		process.Entered = func(test string) bool {
			return slices.ContainsFunc(entered(), func(node string) bool { return strings.HasSuffix(node, " "+test) })
		}
	}
	results := make([]toolchain.Result, len(l.Tests))
	conditions := probe.ReadConditions(outcome.Files[probe.ValuesName])
	for i, r := range output.Read(process) {
		results[i] = toolchain.Result{Verdict: conditions.Explain(r.Verdict), Output: r.Output, Parallel: info.Options.Race && mayBeParallel(outcome.Output, l.Tests[i], l.Piece)}
		results[i].Mixed = r.Verdict.Status == event.Failed && strings.Contains(r.Output, "\n--- PASS: "+l.Tests[i]+" (")
	}
	if v := &results[0].Verdict; info.Tests[0].StartUp && v.Failure != nil && v.Failure.Code == event.NotStarted {
		v.Status, v.Failure = event.Passed, nil
	}
	return results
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

// mayBeParallel reports whether a test, or the piece of it that ran, called t.Parallel, or its output is lost.
func mayBeParallel(printed []byte, test string, piece *toolchain.Piece) bool {
	if piece != nil && bytes.Contains(printed, []byte("=== PAUSE "+test+"/")) {
		return true
	}
	announced := func(what string) bool {
		return bytes.Contains(printed, []byte(string(rune(output.Marker))+what+test+"\n"))
	}
	return announced("=== PAUSE ") || !announced("=== RUN   ")
}

// raceReport returns the race detector's first report, from the line break after its headline, or "".
func raceReport(results []toolchain.Result) string {
	var all strings.Builder
	for _, r := range results {
		all.WriteString(r.Output)
	}
	_, text, found := strings.Cut(all.String(), "WARNING: DATA RACE")
	if !found {
		return ""
	}
	text, _, _ = strings.Cut(text, "\n==================")
	return "\n" + strings.TrimPrefix(text, "\n")
}
