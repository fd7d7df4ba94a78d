package differential

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// truth is what a fresh `go test` found.
type truth struct {
	// module is the import path of the root folder.
	module string
	// tests has the top-level tests that ended. A crash leaves the rest out.
	tests map[testID]status
	// packages is keyed by folder.
	packages map[string]status
	// unbuilt has the folders that did not compile, link or pass vet.
	unbuilt map[string]bool
	// runaway says that a test ran out of time, memory or stack.
	runaway bool

	partial []byte
}

func newTruth(module string) *truth {
	return &truth{module: module, tests: map[testID]status{}, packages: map[string]status{}, unbuilt: map[string]bool{}}
}

var (
	endings = map[string]status{"pass": passed, "fail": failed, "skip": skipped}
	// The last is the runtime's own crash when its collector is refused memory. A test's nil pointer has more on the line.
	runawaySigns = []string{
		"panic: test timed out", "out of memory", "cannot allocate memory", "fatal error: stack overflow",
		"SIGSEGV: segmentation violation\n",
	}
)

// Write reads `go test -json` as it comes and keeps none of the tests' output,
// of which an edit can make gigabytes.
func (t *truth) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		t.partial = append(t.partial, line...)
		if line[len(line)-1] == '\n' {
			t.read(t.partial)
			t.partial = t.partial[:0]
		}
	}
	return len(p), nil
}

func (t *truth) read(line []byte) {
	var e struct{ Action, Package, Test, Output, FailedBuild string }
	if json.Unmarshal(line, &e) != nil {
		return
	}
	dir := "." + strings.TrimPrefix(e.Package, t.module)
	switch ending, ends := endings[e.Action]; {
	case !ends:
		t.runaway = t.runaway || slices.ContainsFunc(runawaySigns, func(sign string) bool { return strings.Contains(e.Output, sign) })
	case e.Test == "":
		t.packages[dir] = ending
		if e.FailedBuild != "" {
			t.unbuilt[dir] = true
		}
	case !strings.Contains(e.Test, "/"):
		// Two tests of a folder can share a name, one of them in its _test package.
		if id := testID(dir + ":" + e.Test); t.tests[id] != failed {
			t.tests[id] = ending
		}
	}
}

// oracle gives the verdicts of `go test -count=1` on the workspace as it is.
type oracle struct {
	workspace *workspace
	module    string
	// restore undoes what tests wrote to the workspace.
	restore func() error
}

// all runs every package: it makes no guess at which an edit can reach.
func (o oracle) all(ctx context.Context, flags ...string) (*truth, error) {
	return o.test(ctx, append(flags, "./...")...)
}

// some runs tests of one folder in one process.
func (o oracle) some(ctx context.Context, ids ...testID) (*truth, error) {
	var dir string
	names := make([]string, len(ids))
	for i, id := range ids {
		dir, names[i] = id.split()
	}
	return o.test(ctx, "-run", "^("+strings.Join(names, "|")+")$", dir)
}

func (o oracle) test(ctx context.Context, args ...string) (*truth, error) {
	t := newTruth(o.module)
	end, err := o.workspace.run(ctx, t, slices.Concat([]string{"go", "test", "-count=1", "-json"}, o.workspace.flags, args)...)
	if err != nil {
		return nil, err
	}
	if len(t.packages) == 0 {
		return nil, fmt.Errorf("go test exited with %d and tested nothing: %s", end.code, end.stderr)
	}
	return t, o.restore()
}
