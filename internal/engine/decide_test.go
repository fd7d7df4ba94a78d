package engine

import (
	"errors"
	"testing"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/sandbox"
)

func TestMayThisBeCached(t *testing.T) {
	const (
		root    = "/work"
		unseen  = "its reads could not all be seen: io_uring"
		wrote   = "it wrote to the workspace, which this sandbox level cannot prevent"
		reached = "it reached a server outside the sandbox"
	)
	process := func(level sandbox.Level, outcome sandbox.Outcome) trace.Observation {
		return trace.Observation{Level: level, Outcome: executor.Outcome{Outcome: outcome}}
	}
	one := func(o trace.Observation) Run { return Run{Processes: []trace.Observation{o}} }
	writes := func(level sandbox.Level, path string) trace.Observation {
		return process(level, sandbox.Outcome{Accesses: []sandbox.Access{{Path: path, Ops: sandbox.Write}}})
	}
	dials := func(d sandbox.Dial) trace.Observation {
		return process(sandbox.Observed, sandbox.Outcome{Dials: []sandbox.Dial{d}})
	}
	clean, blind := process(sandbox.Namespaces, sandbox.Outcome{}), process(sandbox.Namespaces, sandbox.Outcome{Unobserved: "io_uring"})
	product, output, sibling, siblingUnseen := writes(sandbox.Observed, "/work/a"), writes(sandbox.Observed, "/work/out"), writes(sandbox.Observed, "/other/a"), process(sandbox.None, sandbox.Outcome{})
	product.KeepsWrites, output.OutputFolders, sibling.Workspace, siblingUnseen.Workspace = true, []string{"/work/out"}, "/other", "/other"

	for name, c := range map[string]struct {
		run      Run
		untraced error
		want     string
	}{
		"a clean run":                         {run: one(clean)},
		"a check, which has no process":       {},
		"an objection comes first":            {Run{Objection: "late", Processes: []trace.Observation{blind}}, errors.New("changed"), "late"},
		"reads that were missed":              {one(blind), nil, unseen},
		"reads that a service's run missed":   {Run{Processes: []trace.Observation{clean, blind}}, nil, unseen},
		"a write that was discarded":          {run: one(writes(sandbox.Namespaces, "/work/a"))},
		"a write that reached the workspace":  {one(writes(sandbox.Observed, "/work/a")), nil, wrote},
		"a write beside the workspace":        {run: one(writes(sandbox.Observed, "/workshop/a"))},
		"a write that is its product":         {run: one(product)},
		"a write to the folder of its output": {run: one(output)},
		"a write to its own module elsewhere": {one(sibling), nil, wrote},
		"a module elsewhere, unobserved":      {one(siblingUnseen), nil, "its module lies outside the workspace, where nothing covers its files at sandbox level none"},
		"a server outside":                    {one(dials(sandbox.Dial{})), nil, reached},
		"a server outside, by its rules":      {run: Run{Network: true, Processes: []trace.Observation{dials(sandbox.Dial{})}}},
		"its own server":                      {run: one(dials(sandbox.Dial{Own: true}))},
		"a connection that was blocked":       {run: one(dials(sandbox.Dial{Blocked: true}))},
		"an input that changed meanwhile":     {one(clean), errors.New("a changed while it ran"), "a changed while it ran"},
	} {
		if got := Decide(root, &c.run, c.untraced); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
