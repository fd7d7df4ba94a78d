package mcp

import (
	"context"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/projects"
	"github.com/assay-build/assay/internal/toolchain"
)

func (s *server) addTools() {
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true}
	add(s, &sdk.Tool{
		Name: "test", Description: "Run the selected tests, reusing every result that still holds. " +
			"Gives counts for all of them, then the failures with file, line, expected and actual values and output.",
	}, test, fitSummary)
	add(s, &sdk.Tool{
		Name: "check", Description: "Run the project's linters and type checkers. Gives their findings as diagnostics with file, line, rule and message.",
	}, check, fitChecked)
	add(s, &sdk.Tool{
		Name: "build", Description: "Build the project, or the actions that assay.toml declares. Gives the artifacts, and errors as diagnostics.",
	}, build, fitBuilt)
	add(s, &sdk.Tool{
		Name: "detect", Description: "Name the test runner, build tool and checkers of each project, with the files that showed them.", Annotations: reads,
	}, detect, fitDetected)
	add(s, &sdk.Tool{
		Name: "why", Description: "Say why a test ran, and which change will rerun it or what its cached result depends on. Runs nothing.", Annotations: reads,
	}, why, fitExplanations)
	add(s, &sdk.Tool{
		Name: "show", Description: "Give a test's last result with its output, which the test tool shortens. Runs nothing.", Annotations: reads,
	}, show, fitShown)
}

type place struct {
	Directory string `json:"directory,omitempty" jsonschema:"Run as if in this folder. The default is the server's."`
}

func (p place) folder() string { return p.Directory }

// keyed holds the arguments that a result's key covers, which why needs too.
type keyed struct {
	Race bool `json:"race,omitempty" jsonschema:"Use Go's race detector."`
}

func (k keyed) apply(c *call) {
	if k.Race {
		c.addFlag("race", "true")
		c.view.RerunFlags = slices.Concat([]string{"-race"}, c.view.RerunFlags)
	}
}

// addFlag leaves the server's own flags, which other calls share, as they are.
func (c *call) addFlag(name, value string) {
	c.request.Flags = append(slices.Clip(c.request.Flags), toolchain.Flag{Name: name, Value: value})
}

type testInput struct {
	place
	keyed
	Targets  []string `json:"targets,omitempty" jsonschema:"Folders, Go package patterns, files, file:line or test ids. The default is every test at and below the folder."`
	Name     string   `json:"name,omitempty" jsonschema:"Only tests whose name contains this text."`
	Run      string   `json:"run,omitempty" jsonschema:"The pattern of go test -run, which can select subtests."`
	Kind     string   `json:"kind,omitempty" jsonschema:"Only tests of this kind: unit, process, http, db or a rule's own."`
	Suite    string   `json:"suite,omitempty" jsonschema:"Only this suite of assay.toml."`
	Tool     string   `json:"tool,omitempty" jsonschema:"Only this test runner, such as go, pytest, jest or cargo."`
	Failed   bool     `json:"failed,omitempty" jsonschema:"Only tests that failed or never finished last time."`
	Affected string   `json:"affected,omitempty" jsonschema:"Only tests that the changes since this git revision reach, such as HEAD."`
	NoCache  bool     `json:"no_cache,omitempty" jsonschema:"Execute tests even if a result holds."`
	Seed     *int64   `json:"seed,omitempty" jsonschema:"Repeat the order and ASSAY_SEED of an earlier run."`
	Verbose  bool     `json:"verbose,omitempty" jsonschema:"List tests that pass too, with their output."`
}

func test(ctx context.Context, c *call, in testInput) (answer[summary], error) {
	r := &c.request
	r.Targets, r.Name, r.Kind, r.Suite, r.Tool = in.Targets, in.Name, in.Kind, in.Suite, in.Tool
	r.Failed, r.Affected, r.NoCache, r.Seed, r.Verbose = in.Failed, in.Affected, in.NoCache, in.Seed, in.Verbose
	if in.apply(c); in.Run != "" {
		c.addFlag("run", in.Run)
	}
	s := c.session.Test(ctx, c.request, c.progress(ctx))
	s.Tests = c.view.Localize(s.Tests, s.Seed)
	return answer[summary]{summary{s, in.Verbose}, s.Diagnostics, s.Counts.Failed+s.Counts.NotRun > 0}, nil
}

type detectInput struct {
	place
	Path string `json:"path,omitempty" jsonschema:"A folder or file. The default is the whole folder."`
	Tool string `json:"tool,omitempty" jsonschema:"Use this tool in place of those detected."`
}

func (in detectInput) request(c *call) pipeline.Request {
	if c.request.Tool = in.Tool; in.Path != "" {
		c.request.Targets = []string{in.Path}
	}
	return c.request
}

func detect(_ context.Context, c *call, in detectInput) (answer[event.Detected], error) {
	request := in.request(c)
	detected, err := projects.Detect(c.session.Workspace, projects.Request{Targets: request.Targets, Tool: request.Tool})
	return answer[event.Detected]{data: c.view.LocalizeDetected(detected)}, err
}

type checkInput struct {
	detectInput
	NoCache bool `json:"no_cache,omitempty" jsonschema:"Run the checkers even if their results hold."`
}

func check(ctx context.Context, c *call, in checkInput) (answer[event.Checked], error) {
	c.request.NoCache = in.NoCache
	checked, diagnostics := c.session.Check(ctx, in.request(c))
	return answer[event.Checked]{data: checked, diagnostics: diagnostics}, nil
}

type buildInput struct {
	place
	Targets []string `json:"targets,omitempty" jsonschema:"Names of actions in assay.toml. The default is all of them, or else the project's own build."`
	Tool    string   `json:"tool,omitempty" jsonschema:"Use this build tool in place of those detected."`
	NoCache bool     `json:"no_cache,omitempty" jsonschema:"Build even if a result holds."`
}

func build(ctx context.Context, c *call, in buildInput) (answer[event.Built], error) {
	c.request.Targets, c.request.Tool, c.request.NoCache = in.Targets, in.Tool, in.NoCache
	built, diagnostics := c.session.Build(ctx, c.request)
	built.Artifacts = c.view.LocalizePaths(built.Artifacts)
	return answer[event.Built]{data: built, diagnostics: diagnostics}, nil
}

type whyInput struct {
	place
	keyed
	Targets []string `json:"targets" jsonschema:"Test ids or names, or any target of the test tool."`
}

type explanations struct {
	Tests []event.Explanation `json:"tests"`
}

func why(ctx context.Context, c *call, in whyInput) (answer[explanations], error) {
	in.apply(c)
	c.request.Targets = in.Targets
	tests, diagnostics, err := c.session.Why(ctx, c.request)
	return answer[explanations]{data: explanations{tests}, diagnostics: diagnostics}, err
}

type shown struct {
	Tests []event.Test `json:"tests"`
}

func show(ctx context.Context, c *call, in whyInput) (answer[shown], error) {
	in.apply(c)
	c.request.Targets, c.request.Verbose = in.Targets, true
	entries, diagnostics, err := c.session.List(ctx, c.request)
	var data shown
	for _, entry := range entries {
		data.Tests = append(data.Tests, c.view.Localize([]event.Test{entry.Test}, entry.Seed)...)
	}
	return answer[shown]{data: data, diagnostics: diagnostics}, err
}
