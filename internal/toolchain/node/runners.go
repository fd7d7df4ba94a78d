package node

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

//go:embed driver/*.cjs
var drivers embed.FS

// runner is a test runner. Its package, program and driver share its name.
type runner struct {
	name, cmd string
	// configs are patterns for the names of its configuration files.
	configs []string
	// switches and valued are the flags of a script that assay decides for itself.
	switches, valued string
	// start gives node's arguments, from the runner's folder and its own arguments.
	start func(dir string, args []string) []string
}

var (
	jest = runner{
		name: "jest", cmd: "npx jest", configs: []string{"jest.config.*"},
		switches: `--watch --watchAll --coverage --collectCoverage --no-coverage --ci -i --runInBand --verbose --forceExit --cache --no-cache
			-u --updateSnapshot -o --onlyChanged --json --testLocationInResults`,
		valued: "-w --maxWorkers --reporters --cacheDirectory --outputFile",
		start: func(_ string, args []string) []string {
			return slices.Concat([]string{toolchain.Folder + "/jest.cjs"}, args)
		},
	}
	vitest = runner{
		name: "vitest", cmd: "npx vitest run", configs: []string{"vitest.config.*", "vitest.workspace.*"},
		switches: "run watch dev --run -w --watch --ui -u --update --changed", valued: "--reporter --outputFile",
		start: func(_ string, args []string) []string {
			return slices.Concat([]string{toolchain.Folder + "/vitest.cjs", "--no-color"}, args)
		},
	}
	mocha = runner{
		name: "mocha", cmd: "npx mocha", configs: []string{".mocharc.*"},
		switches: "-w --watch -p --parallel", valued: "-R --reporter -j --jobs",
		start: func(dir string, args []string) []string {
			own := []string{filepath.Join(dir, "bin", "mocha.js"), "--require", toolchain.Folder + "/mocha.cjs", "--no-parallel", "--watch=false", "--reporter=dot"}
			return slices.Concat(own, args)
		},
	}
)

func runners() []runner { return []runner{vitest, jest, mocha, builtin, bun} }

func (r runner) tool(units func(context.Context, toolchain.Steps, toolchain.Project) ([]toolchain.Unit, error)) toolchain.Runner {
	return toolchain.Runner{Tool: toolchain.Tool{Name: r.name, Cmd: r.cmd, Detect: r.detect}, Units: units, Follows: r.follows}
}

func (r runner) follows(p toolchain.Project, script string) bool {
	_, ok := readManifest(p.Dir).findCall(r.name, script)
	return ok
}

func (r runner) startedBy(words []word) bool { return startOf(r.name, words) >= 0 }

// isRuntime reports whether the runner is a part of a runtime, and no package.
func (r runner) isRuntime() bool { return verbs[r.name] != "" }

var viteTests = regexp.MustCompile(`\btest\s*:|vitest`)

// configuration returns the file in a folder that sets the runner up, or "".
func (r runner) configuration(dir string, m manifest) string {
	if file := first(dir, r.configs...); file != "" {
		return file
	}
	if _, called := m.findCall(r.name, testScript); called || m.fields[r.name] != nil && !r.isRuntime() {
		return manifestFile
	}
	if file := first(dir, "vite.config.*"); r.name == "vitest" && file != "" && viteTests.MatchString(adapter.Text(dir, file)) {
		return file
	}
	return ""
}

func (r runner) detect(p toolchain.Project) toolchain.Clue {
	m := readManifest(p.Dir)
	calls := func(other runner) bool {
		_, ok := m.findCall(other.name, testScript)
		return ok
	}
	switch file := r.configuration(p.Dir, m); {
	case file != "" && !calls(r) && slices.ContainsFunc(runners(), calls):
		return toolchain.Clue{Strength: toolchain.LockFile, File: file} // What `npm test` runs comes first.
	case file != "":
		return configured(file)
	case r.name == bun.name && m.Scripts[testScript] == "" && first(p.Dir, "bun.lock*", "bunfig.toml") != "":
		return toolchain.Clue{Strength: toolchain.Layout, File: manifestFile}
	case r.isRuntime():
		return toolchain.Clue{}
	case m.err != nil && adapter.Exists(p.Dir, modules, r.name):
		return toolchain.Clue{Strength: toolchain.Layout, File: manifestFile} // So that the broken file is reported.
	case !m.depends(r.name):
		return toolchain.Clue{}
	case slices.ContainsFunc(adapter.UpTo(p.Root, p.Dir)[1:], func(dir string) bool { return r.configuration(dir, readManifest(dir)) != "" }):
		return toolchain.Clue{} // Its tests are run from there, with those settings.
	}
	return toolchain.Clue{Strength: toolchain.LockFile, File: manifestFile}
}

// order tells a driver what to do.
type order struct {
	Tool       string   `json:"tool"`
	Bins       []string `json:"bins"`
	SurveyMark string   `json:"surveyMark"`
	// Files hold the tests to run. Without any, the driver lists them.
	Files []string `json:"files,omitempty"`
	// Turns asks for the files one by one, with a mark before each.
	Turns bool `json:"turns,omitempty"`
	// Name is a part of the name of every test to run.
	Name string `json:"name"`
	// Shared is the listing's.
	Shared json.RawMessage `json:"shared,omitempty"`
}

const orderFile = "order.json"

// listing is what a runner finds without loading a test.
type listing struct {
	Files []string
	// Shared is all that the run of one file needs to know of the others: jest's
	// haste maps, or the files with mocha's root hooks.
	Shared json.RawMessage
}

func (r runner) ordered(c toolchain.Command, o order) toolchain.Command {
	// The manifest ends node's search for one above the drivers.
	c.Given = map[string][]byte{manifestFile: []byte("{}")}
	c.Given[orderFile], _ = json.Marshal(o) // It is text, and JSON that was just parsed.
	for _, name := range []string{"report.cjs", r.name + ".cjs"} {
		c.Given[name], _ = drivers.ReadFile("driver/" + name) // It is embedded.
	}
	c.Weigh = weighListing
	if o.Files != nil {
		c.Weigh = weighTest
	}
	return c
}

// weighListing lets the names in a folder stand for the files that a search only looked at.
func weighListing(a sandbox.Access) toolchain.Weight {
	if a.Surveyed && a.Ops == sandbox.Stat && !a.Missing {
		return toolchain.Unused
	}
	return weigh(a)
}

// weighTest leaves out a search for test files, of whose answer one file is used.
func weighTest(a sandbox.Access) toolchain.Weight {
	if a.Surveyed && a.Ops&^(sandbox.Stat|sandbox.List) == 0 {
		return toolchain.Unused
	} else if a.SurveyOps&sandbox.List != 0 {
		return toolchain.Unlisted
	}
	return weigh(a)
}

// invocation returns how the project, or the suite in question, starts the runner.
func (r runner) invocation(p toolchain.Project) (call, error) {
	m, name := readManifest(p.Dir), cmp.Or(p.Suite.Script, testScript)
	if m.err != nil {
		return call{}, m.err
	}
	script, _ := m.findCall(r.name, name)
	if script.dynamic {
		return call{}, event.Errorf(event.BuildFailed, "the %s script gives %s a value that only a shell can work out", name, r.name).
			At(filepath.Join(p.Dir, manifestFile), 0).WithHelp("Write the value out, or move it to " + r.name + "'s configuration file.")
	}
	if script = script.without(r.switches, r.valued); p.Suite.Within != "" {
		script = script.within(p.Dir, p.Suite.Within)
	}
	for _, arg := range p.Suite.Args {
		script.args = append(script.args, word{text: arg})
	}
	return script, nil
}

func newOrder(p toolchain.Project, tool string) order {
	o := order{Tool: tool, SurveyMark: toolchain.SurveyMark}
	for _, dir := range adapter.UpTo(p.Root, p.Dir) {
		o.Bins = append(o.Bins, filepath.Join(dir, modules, ".bin"))
	}
	return o
}

func (r runner) units(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	script, err := r.invocation(p)
	if err != nil {
		return nil, err
	}
	base, dir, err := toolCommand(p, r.name, r.name, script)
	if err != nil {
		return nil, err
	}
	form := func(o order, args []string) toolchain.Command {
		c := r.ordered(base, o)
		c.Args = slices.Concat(c.Args, r.start(dir, args))
		return c
	}
	o := newOrder(p, dir)
	found, err := r.list(ctx, steps, form(o, script.expanded(p.Dir)))
	if err != nil {
		return nil, err
	}
	return r.unitsOf(steps, p, found.Files, readReport, r.company(p), func(file, name string, args []string) toolchain.Command {
		own := o
		own.Files, own.Name, own.Shared = []string{file}, name, found.Shared
		// Patterns stay as they are, so that a new test file changes no other's key.
		return form(own, slices.Concat(script.literal(), args))
	}), nil
}

// reader interprets the outcome of a test file's command.
type reader func(p toolchain.Project, file string, outcome toolchain.Outcome) ([]toolchain.Result, bool)

// unitsOf makes a unit of each file that is the project's own.
func (r runner) unitsOf(
	steps toolchain.Steps, p toolchain.Project, files []string, read reader, company *toolchain.Company,
	form func(file, name string, args []string) toolchain.Command,
) (units []toolchain.Unit) {
	if p.Suite.Name == "" {
		warnOfStrays(steps, p, r.name, files)
	}
	for _, file := range files {
		if slices.ContainsFunc(p.Nested, func(dir string) bool { return workspace.Within(dir, file) }) {
			continue
		}
		units = append(units, toolchain.Unit{
			Company: company,
			File:    file,
			Command: func(name string, args []string) toolchain.Command { return form(file, name, args) },
			Read: func(_ string, outcome toolchain.Outcome) ([]toolchain.Result, bool) {
				return read(p, file, outcome)
			},
		})
	}
	return units
}

func (r runner) list(ctx context.Context, steps toolchain.Steps, c toolchain.Command) (found listing, err error) {
	step := r.name + "'s search for test files"
	outcome, err := adapter.Succeed(ctx, steps, toolchain.Step{Name: step, Command: c})
	if err == nil && json.Unmarshal(outcome.Files[adapter.ReportFile], &found) != nil {
		err = toolchain.Broken(event.BuildFailed, step, outcome)
	}
	return found, err
}

var (
	testName = regexp.MustCompile(`\.(test|spec)\.[cm]?[jt]sx?$`)
	// notSources are the usual folders of products and samples.
	notSources = strings.Fields("__fixtures__ build coverage dist fixture fixtures out target testdata")
)

// warnOfStrays tells of test files that the runner does not collect, and of
// snapshots whose test file is gone.
func warnOfStrays(steps toolchain.Steps, p toolchain.Project, tool string, collected []string) {
	known := map[string]bool{}
	for _, file := range collected {
		known[file] = true
	}
	skip := func(dir string) bool {
		return slices.Contains(p.Nested, dir) || slices.Contains(notSources, filepath.Base(dir))
	}
	for _, file := range ownFiles(p.Dir, skip) {
		dir, name := filepath.Split(file)
		switch owner, snapshot := strings.CutSuffix(name, ".snap"); {
		case testName.MatchString(name) && !known[file] && !inSuite(p, file):
			steps.Warn(event.Warnf(event.NotCollected, "%s is named like a test file, but %s does not collect it", name, tool).
				At(file, 0).WithHelp("Include it in " + tool + "'s configuration, or rename it."))
		case snapshot && testName.MatchString(owner) && filepath.Base(dir) == "__snapshots__" && !adapter.Exists(dir, "..", owner):
			steps.Warn(event.Warnf(event.NotCollected, "%s holds the snapshots of a test file that is gone", name).At(file, 0).WithHelp("Remove it."))
		}
	}
}

// inSuite reports whether a file lies where a suite searches, or a suite's script may find it.
func inSuite(p toolchain.Project, file string) bool {
	return slices.ContainsFunc(p.Suites, func(suite toolchain.Invocation) bool {
		return suite.Script != "" || suite.Within != "" && workspace.Within(suite.Within, file)
	})
}
