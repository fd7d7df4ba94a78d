package rust

import (
	"context"
	"regexp"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// check lints the whole project, since a crate is the least that clippy takes.
func check(ctx context.Context, steps toolchain.Steps, p toolchain.Project, _ string) ([]event.Diagnostic, error) {
	c, err := newCargo(steps, p, "clippy")
	if err != nil {
		return nil, err
	}
	step := c.step("", "--all-targets", "--keep-going")
	step.Sound = func(outcome toolchain.Outcome) bool { return isVerdict(outcome, c.read(outcome)) }
	outcome, r, err := c.run(ctx, step)
	switch {
	case err != nil:
		return nil, err
	case isVerdict(outcome, r):
		// Even a denied lint keeps cargo from the targets that depend on its crate.
		for i, d := range r.diagnostics {
			r.diagnostics[i].Blocking = d.Severity == event.Error
		}
		return r.diagnostics, nil
	case regexp.MustCompile("no such (sub)?command|'cargo-clippy' is not installed").Match(outcome.Output):
		return nil, toolchain.Missing("clippy", p, "run `rustup component add clippy`")
	}
	return nil, toolchain.Broken(event.BuildFailed, step.Name, outcome)
}

func isVerdict(outcome toolchain.Outcome, r report) bool {
	return r.finished && (outcome.ExitCode == 0 ||
		slices.ContainsFunc(r.diagnostics, func(d event.Diagnostic) bool { return d.Severity == event.Error && d.File != "" }))
}
