package rust

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/toolchain/ledger"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// messagesFile takes cargo's JSON, which may be too long for a step's output.
const messagesFile = "messages"

// cargo is one of cargo's commands in one project. Each has a target folder to
// itself, so that nothing is built there behind its ledger's back.
type cargo struct {
	toolchain.Project
	steps toolchain.Steps
	// verb is the subcommand, and home is CARGO_HOME.
	verb, program, home, folder string
	// features are cargo's flags that choose them.
	features []string
}

func newCargo(steps toolchain.Steps, p toolchain.Project, verb string) (*cargo, error) {
	user, _ := os.UserHomeDir() // Without one, only the variable counts.
	c := &cargo{Project: p, steps: steps, verb: verb, home: cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(user, ".cargo"))}
	if home, err := filepath.EvalSymlinks(c.home); err == nil {
		c.home = home
	}
	var err error
	if c.program, err = exec.LookPath("cargo"); err != nil {
		return nil, toolchain.Missing("cargo", p, "install Rust from https://rustup.rs")
	}
	// Each set of features has its own folder, so that one build does not replace another's files.
	c.features, _ = splitArgs(slices.Concat(p.Suite.Args, p.Args))
	c.folder, err = steps.Folder(strings.Join(append([]string{"cargo", verb, p.Dir}, c.features...), " "))
	return c, err
}

func (c *cargo) target() string { return filepath.Join(c.folder, "target") }

// downloads are known by Cargo.lock, and never change.
func (c *cargo) downloads() []string {
	return []string{filepath.Join(c.home, "registry"), filepath.Join(c.home, "git")}
}

// settings returns the user's variables that say how to compile.
func settings() []toolchain.Variable {
	names := strings.Fields(`RUSTC RUSTFLAGS RUSTDOCFLAGS RUSTC_BOOTSTRAP RUST_MIN_STACK CARGO_INCREMENTAL CARGO_BUILD_TARGET CARGO_BUILD_RUSTFLAGS
		CARGO_ENCODED_RUSTFLAGS CC CXX AR CFLAGS CXXFLAGS LDFLAGS PKG_CONFIG_PATH CLIPPY_CONF_DIR`)
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(pair, "=")
		forTarget := strings.HasPrefix(name, "CARGO_TARGET_") && (strings.HasSuffix(name, "_LINKER") || strings.HasSuffix(name, "_RUSTFLAGS"))
		if forTarget || strings.HasPrefix(name, "CARGO_PROFILE_") {
			names = append(names, name)
		}
	}
	return append(toolchain.Passed(names...),
		toolchain.Variable{Name: "CARGO_NET_OFFLINE", Value: "true"}, toolchain.Variable{Name: "RUSTUP_AUTO_INSTALL", Value: "0"})
}

// step forms the command. The shell runs prelude first.
func (c *cargo) step(prelude string, flags ...string) toolchain.Step {
	script := prelude + `exec "$@" >"$0/` + messagesFile + `"`
	return toolchain.Step{Name: "cargo " + c.verb, Command: toolchain.Command{
		Args: slices.Concat([]string{"/bin/sh", "-c", script, toolchain.Folder, c.program, c.verb},
			[]string{"--message-format=json", "--color=never", "--target-dir", c.target()}, scope(c.Project), c.features, flags),
		Env: append(settings(), toolchain.Variable{Name: "CARGO_HOME", Value: c.home}, toolchain.Variable{Name: "CARGO_BUILD_BUILD_DIR", Value: c.target()},
			// A compiler cache's server would read the sources unseen.
			toolchain.Variable{Name: "RUSTC_WRAPPER"}),
		Dir: c.Dir, Wanted: []string{messagesFile}, Weigh: c.weigh,
		Shared: []string{c.folder}, Readable: append(toolchain.Installation(c.program), c.home), Trusted: c.downloads(),
	}}
}

// weigh leaves out cargo's locks and its record of what is in use.
func (c *cargo) weigh(a sandbox.Access) toolchain.Weight {
	if name, ok := strings.CutPrefix(a.Path, c.home+"/"); ok && (strings.HasPrefix(name, ".package-cache") || strings.HasPrefix(name, ".global-cache")) ||
		slices.ContainsFunc(c.downloads(), func(dir string) bool { return workspace.Within(dir, a.Path) }) {
		return toolchain.Unused
	}
	return toolchain.AsRead
}

// run downloads the crates that a step turns out to lack, and then tries it again.
func (c *cargo) run(ctx context.Context, step toolchain.Step) (toolchain.Outcome, report, error) {
	tool := ledger.Tool{File: filepath.Join(c.folder, "ledger"), Mend: c.mend, Made: c.made}
	outcome, err := ledger.Run(ctx, c.steps, step, tool)
	if err == nil && outcome.ExitCode != 0 && len(outcome.Files[messagesFile]) == 0 && lacksCrates(outcome.Output) {
		if outcome, err = adapter.Install(ctx, c.steps, "cargo fetch", c.Dir, c.program, "fetch"); err == nil {
			outcome, err = ledger.Run(ctx, c.steps, step, tool)
		}
	}
	return outcome, c.read(outcome), err
}

func lacksCrates(output []byte) bool {
	// A crate that is downloaded may still have to be unpacked, which the sandbox forbids.
	return slices.ContainsFunc([]string{"offline", "failed to unpack", "Read-only file system"}, func(sign string) bool { return bytes.Contains(output, []byte(sign)) })
}

// failure gives the compiler's errors, or else all that cargo said.
func (c *cargo) failure(outcome toolchain.Outcome, r report) error {
	var problems []error
	for _, d := range event.Errors(r.diagnostics) {
		d.Code = event.BuildFailed
		problems = append(problems, d)
	}
	if problems == nil {
		return toolchain.Broken(event.BuildFailed, "cargo "+c.verb, outcome)
	}
	return errors.Join(problems...)
}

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
