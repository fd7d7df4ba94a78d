package toolchain

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// commandVersion is in the key of every adapter's command. Raise it whenever an
// adapter comes to read the same output, or weigh the same path, another way.
const commandVersion = "command/2"

// Variables returns the command's own, and leaves it to Inputs to key them.
func (c Command) Variables() []Variable {
	variables := slices.Clone(c.Env)
	for i := range variables {
		variables[i].Incidental = true
	}
	return variables
}

// Program finds the command's program as its own PATH would.
func (c Command) Program(env *environ.Environment) (string, error) {
	dirs := env.Path()
	if strings.Contains(c.Args[0], "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		path := workspace.Path(c.Dir, filepath.Join(dir, c.Args[0]))
		if _, err := exec.LookPath(path); err == nil {
			return path, nil
		}
	}
	return "", event.Errorf(event.ToolMissing, "%s cannot be found", c.Args[0]).WithHelp("install it, or put it on PATH")
}

// Inputs is the command's part of a key, with the workspace's path taken out. The
// error is that of Program.
func (c Command) Inputs(root string, env *environ.Environment) ([]actions.Input, error) {
	digest := func(words ...string) cas.Digest {
		words = slices.Clone(words)
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], root, "\x00")
		}
		return cas.Join(words...)
	}
	driver := append([]string{commandVersion}, c.Wanted...)
	for _, name := range slices.Sorted(maps.Keys(c.Given)) {
		driver = append(driver, name, string(c.Given[name]))
	}
	program, err := c.Program(env)
	inputs := []actions.Input{
		{Name: "the command", Digest: digest(append([]string{c.Dir}, c.Args...)...)},
		{Name: "the place of its program", Digest: digest(program)},
		{Name: "assay's driver for the tool", Digest: digest(driver...)},
	}
	for _, v := range c.Env {
		if !v.Incidental {
			inputs = append(inputs, actions.Input{Name: "the tool's variable " + v.Name, Digest: digest(v.Value)})
		}
	}
	return inputs, err
}

// Action leaves a program that is gone for the sandbox to report.
func (c Command) Action(tools environ.Tools, env *environ.Environment, extra map[string]string) executor.Action {
	a := executor.Action{
		Args: slices.Clone(c.Args), Dir: c.Dir, Env: env.Pairs(c.Dir, extra), Given: c.Given, StandIns: true, Files: map[string]int64{},
		Shared: slices.Concat(tools.Shared, c.Shared),
	}
	if path, err := c.Program(env); err == nil {
		a.Args[0] = path
	}
	a.Readable = slices.Concat(tools.Readable, c.Readable, c.Trusted, Installation(a.Args[0]), env.Programs())
	for _, name := range c.Wanted {
		a.Files[name] = 0
	}
	return a
}

// Observation weighs what the command was seen to do.
func (c Command) Observation(tools environ.Tools, env *environ.Environment, level sandbox.Level, outcome executor.Outcome) trace.Observation {
	o := trace.Observation{
		Outcome: outcome, Level: level, Trusted: slices.Concat(tools.Trusted, c.Trusted),
		SeesPath: true, SeesSource: true, ByTool: true,
	}
	o.Spawned = o.Spawned && (c.Spawned == nil || c.Spawned(outcome.Outcome))
	if c.SeesTimes {
		o.SeesTime = func(a sandbox.Access) bool { return !workspace.IsFolder(a.Path) }
	}
	// That a path was hidden explains nothing if no verdict depends on it.
	o.Hidden = slices.DeleteFunc(slices.Clone(o.Hidden), func(path string) bool {
		return c.Weigh != nil && c.Weigh(sandbox.Access{Path: path, Missing: true}) == Unused
	})
	if o.Accesses = nil; level == sandbox.None {
		path, _ := c.Program(env) // It has just run.
		path, _ = filepath.EvalSymlinks(path)
		o.Accesses = []sandbox.Access{{Path: path, Ops: sandbox.Exec}}
	}
	for _, a := range outcome.Accesses {
		weight := AsSeen
		if c.Weigh != nil {
			weight = c.Weigh(a)
		}
		if weight == AsRead && !a.Missing && !workspace.IsFolder(a.Path) {
			a.Ops |= sandbox.Read
		}
		if weight == Unlisted {
			a.Ops = a.Ops&^(a.SurveyOps&sandbox.List) | sandbox.Stat
		}
		if weight != Unused {
			o.Accesses = append(o.Accesses, a)
		}
	}
	return o
}

// OutcomeOf keeps of an outcome what adapters read.
func OutcomeOf(o executor.Outcome) Outcome {
	return Outcome{ExitCode: o.ExitCode, TimedOut: o.TimedOut, Duration: o.Duration, Output: o.Output, Files: o.Files}
}

// Ending words how a process ended.
func Ending(outcome sandbox.Outcome) string {
	switch {
	case outcome.TimedOut:
		return "timed out"
	case outcome.Signal != "":
		return "ended by " + outcome.Signal
	}
	return "exit status " + strconv.Itoa(outcome.ExitCode)
}
