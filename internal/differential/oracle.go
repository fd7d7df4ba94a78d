package differential

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/differential/edit"
	"github.com/assay-build/assay/internal/differential/tree"
)

// truth is what `go test` found.
type truth struct {
	// module is the import path of the root folder.
	module string
	// tests has the top-level tests that ended. A crash leaves the rest out.
	tests map[testID]status
	// started has those that began, too.
	started map[testID]bool
	// packages is keyed by folder.
	packages map[string]status
	// unbuilt has the folders that did not compile, link or pass vet.
	unbuilt map[string]bool
	// runaway says that a test ran out of time, memory or stack.
	runaway bool
	// raced says that the race detector reported a race.
	raced bool

	partial []byte
}

func newTruth(module string) *truth {
	return &truth{module: module, tests: map[testID]status{}, started: map[testID]bool{}, packages: map[string]status{}, unbuilt: map[string]bool{}}
}

// failing lists the folders that failed, in order.
func (t *truth) failing() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.packages)), func(dir string) bool { return t.packages[dir] != failed })
}

func (t *truth) green() bool { return len(t.failing()) == 0 }

// stackable reports whether a further edit is worth making on top.
func (t *truth) stackable() bool { return len(t.unbuilt) == 0 && !t.runaway }

// worseThan reports whether a package or a test fails that did not before.
func (t *truth) worseThan(before *truth) bool {
	for id, s := range t.tests {
		if s == failed && before.tests[id].green() {
			return true
		}
	}
	return slices.ContainsFunc(t.failing(), func(dir string) bool { return before.packages[dir] != failed })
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
	case e.Action == "run" && !strings.Contains(e.Test, "/"):
		t.started[testID(dir+":"+e.Test)] = true
	case !ends:
		t.raced = t.raced || strings.Contains(e.Output, "WARNING: DATA RACE")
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

// fresh is the flag that keeps go test from reusing a pass.
const fresh = "-count=1"

// oracle gives the verdicts of `go test` on the workspace as it is.
type oracle struct {
	workspace *workspace
	module    string
	// pattern selects every package.
	pattern string
	// restore undoes what tests wrote to the workspace.
	restore func() error
}

// all runs every package: it makes no guess at which an edit can reach.
func (o oracle) all(ctx context.Context, flags ...string) (*truth, error) {
	return o.test(ctx, append(flags, o.pattern)...)
}

// some runs tests of one folder afresh, in one process. With none named, it runs all.
func (o oracle) some(ctx context.Context, dir string, ids ...testID) (*truth, error) {
	if len(ids) == 0 {
		return o.test(ctx, fresh, dir)
	}
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.name()
	}
	return o.test(ctx, fresh, "-run", "^("+strings.Join(names, "|")+")$", dir)
}

func (o oracle) test(ctx context.Context, args ...string) (*truth, error) {
	t := newTruth(o.module)
	end, err := o.workspace.run(ctx, t, slices.Concat([]string{"go", "test", "-json"}, o.workspace.flags, args)...)
	if err != nil {
		return nil, err
	}
	if end.code == 1 && t.green() {
		// Some errors in loading stop the go command before it names a package.
		t.packages[o.pattern], t.unbuilt[o.pattern] = failed, true
	} else if end.code != 0 && end.code != 1 {
		return nil, fmt.Errorf("go test exited with %d: %s", end.code, end.stderr)
	}
	return t, o.restore()
}

// reached returns the lines of files that some test executes. They only steer
// the choice of edits, so a test that fails under -cover does no harm.
func (o oracle) reached(ctx context.Context, files tree.Tree, profile string) (edit.Lines, error) {
	if _, err := o.all(ctx, "-coverpkg="+o.pattern, "-coverprofile="+profile); err != nil {
		return nil, err
	}
	blocks, err := os.ReadFile(profile)
	if err != nil {
		return nil, err
	}
	reached, sources := edit.Lines{}, map[string][]string{}
	for block := range strings.Lines(string(blocks)) {
		name, span, _ := strings.Cut(strings.TrimPrefix(block, o.module+"/"), ":")
		var first, last, count, ignored int
		if _, err := fmt.Sscanf(span, "%d.%d,%d.%d %d %d", &first, &ignored, &last, &ignored, &ignored, &count); err != nil || count == 0 {
			continue
		}
		if sources[name] == nil {
			sources[name] = strings.Split(files.Text(name), "\n")
		}
		// A //line directive can name lines that the file does not have.
		for n := max(first, 1); n <= min(last, len(sources[name])); n++ {
			reached[strings.TrimSpace(sources[name][n-1])] = true
		}
	}
	return reached, nil
}
