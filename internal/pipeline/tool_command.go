package pipeline

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/sandbox"
)

// commandVersion is in the key of every adapter's command. Raise it whenever an
// adapter comes to read the same output, or weigh the same path, another way.
const commandVersion = "command/2"

// variablesOf leaves it to commandInputs to key a command's own variables.
func variablesOf(base tools, c toolchain.Command) []toolchain.Variable {
	variables := base.Variables()
	for _, v := range c.Env {
		variables = append(variables, toolchain.Variable{Name: v.Name, Value: v.Value, Incidental: true})
	}
	return variables
}

// program finds a command's program as its own PATH would. It returns "" if there is none.
func program(c toolchain.Command, env *environment) string {
	dirs := filepath.SplitList(env.values["PATH"])
	if strings.Contains(c.Args[0], "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, c.Args[0])
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.Dir, path)
		}
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	return ""
}

// commandInputs is a command's part of a key. It holds no checkout's path.
func (s *Session) commandInputs(c toolchain.Command, env *environment) []actions.Input {
	digest := func(words ...string) cas.Digest {
		words = slices.Clone(words)
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], s.Root, "\x00")
		}
		return cas.Join(words...)
	}
	driver := append([]string{commandVersion}, c.Wanted...)
	for _, name := range slices.Sorted(maps.Keys(c.Given)) {
		driver = append(driver, name, string(c.Given[name]))
	}
	inputs := []actions.Input{
		{Name: "the command", Digest: digest(append([]string{c.Dir}, c.Args...)...)},
		{Name: "the place of its program", Digest: digest(program(c, env))},
		{Name: "assay's driver for the tool", Digest: digest(driver...)},
	}
	for _, v := range c.Env {
		if !v.Incidental {
			inputs = append(inputs, actions.Input{Name: "the tool's variable " + v.Name, Digest: digest(v.Value)})
		}
	}
	return inputs
}

// commandAction leaves a program that is gone for the sandbox to report.
func commandAction(base tools, c toolchain.Command, env *environment, extra map[string]string) executor.Action {
	readable, shared := base.Folders()
	a := executor.Action{
		Args: slices.Clone(c.Args), Dir: c.Dir, Env: append(env.with(extra), "PWD="+c.Dir), Given: c.Given, Files: map[string]int64{},
		Shared: append(shared, c.Shared...),
	}
	if path := program(c, env); path != "" {
		a.Args[0] = path
	}
	a.Readable = slices.Concat(readable, c.Readable, c.Trusted, toolchain.Installation(a.Args[0]), env.programs())
	for _, name := range c.Wanted {
		a.Files[name] = 0
	}
	return a
}

// observeCommand words what an adapter's command did.
func observeCommand(base tools, c toolchain.Command, env *environment, level sandbox.Level, outcome executor.Outcome) observation {
	o := observation{
		level: level, env: env, started: outcome.Started, trusted: slices.Concat(base.Trusted(), c.Trusted),
		fileTimes: c.SeesTimes, seesPath: true, seesSource: true, byTool: true,
	}
	if level == sandbox.None {
		path, _ := filepath.EvalSymlinks(program(c, env)) // It has just run.
		o.accesses = []sandbox.Access{{Path: path, Ops: sandbox.Exec}}
	}
	for _, a := range outcome.Accesses {
		weight := toolchain.AsSeen
		if c.Weigh != nil {
			weight = c.Weigh(a)
		}
		if weight == toolchain.AsRead && !a.Missing && !isFolder(a.Path) {
			a.Ops |= sandbox.Read
		}
		if weight == toolchain.Unlisted {
			a.Ops = a.Ops&^(a.SurveyOps&sandbox.List) | sandbox.Stat
		}
		if weight != toolchain.Unused {
			o.accesses = append(o.accesses, a)
		}
	}
	return o
}

func toolOutcome(o executor.Outcome) toolchain.Outcome {
	return toolchain.Outcome{ExitCode: o.ExitCode, Duration: o.Duration, Output: o.Output, Files: o.Files}
}
