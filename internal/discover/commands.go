package discover

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/workspace"
)

// commandTool is the tool of each [[test.command]], and the id of their group.
const commandTool = "command"

func (t *Toolchains) configFile() string { return filepath.Join(t.workspace.Root, config.Name) }

// parseCommand reads command:NAME, and command: for them all.
func (t *Toolchains) parseCommand(text string) (toolchain.Target, bool) {
	name, ok := strings.CutPrefix(text, commandTool+":")
	return toolchain.Target{Text: text, Dir: t.workspace.Root, File: t.configFile(), Test: name}, ok
}

// commands returns a group for each declared command that the query may take.
func (t *Toolchains) commands(ctx context.Context, runner *steps.Runner, q Query) (groups []toolchain.Group) {
	root, file := t.workspace.Root, t.configFile()
	entered := slices.ContainsFunc(q.Request.Targets, func(target toolchain.Target) bool { return selection.Enters(target, file) })
	if !entered || q.Tool != "" && q.Tool != commandTool {
		return nil
	}
	for _, c := range runner.Config.Test.Commands {
		dir := filepath.Join(root, c.Dir)
		test := toolchain.Test{Name: c.Name, File: file, Line: c.Line}
		g := toolchain.Unit{
			File: file, Listed: true, Tests: []toolchain.Test{test},
			Command: func(_ string, args []string) toolchain.Command {
				return toolchain.Command{Args: slices.Concat(c.Run, args), Dir: dir}
			},
			Read: func(_ string, outcome toolchain.Outcome) ([]toolchain.Result, bool) {
				return toolchain.JudgedByExit(test, outcome)
			},
		}.Group(toolchain.Info{Tool: commandTool, Workspace: root, Options: q.Options, Tools: t.Tools(ctx, dir, root), Errors: unstartable(c, dir)})
		g.Info().ID, g.Info().Path = commandTool, commandTool
		groups = append(groups, g)
	}
	return groups
}

// unstartable says why a command could not even start, which would otherwise end the whole run.
func unstartable(c config.Command, dir string) []event.Diagnostic {
	if !workspace.IsFolder(dir) {
		return []event.Diagnostic{event.Errorf(event.ConfigInvalid, "the command %s has dir = %q, which is not a folder", c.Name, c.Dir).
			At(config.Name, c.Line).WithHelp("Spell it from the workspace's root.")}
	}
	program := interpreterOf(dir, c.Run[0])
	switch _, err := os.Stat(program); {
	case strings.HasSuffix(program, "\r"):
		return []event.Diagnostic{event.Errorf(event.ToolMissing, "%s cannot start, since its first line ends in CRLF", c.Run[0]).
			At(config.Name, c.Line).WithHelp("Save it with LF line endings.")}
	case filepath.IsAbs(program) && err != nil:
		return []event.Diagnostic{event.Errorf(event.ToolMissing, "%s cannot start, since its interpreter %s is missing", c.Run[0], program).
			At(config.Name, c.Line).WithHelp("Install it, or change the script's first line.")}
	}
	return nil
}

// interpreterOf returns the program that a script's first line names, or "".
func interpreterOf(dir, script string) string {
	// The kernel reads no more of that line.
	const longest = 256
	path := workspace.Path(dir, script)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !strings.Contains(script, "/") {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()                   // It was only read.
	start, _ := io.ReadAll(io.LimitReader(file, longest)) // Then it has no such line.
	line, _, _ := strings.Cut(string(start), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	if words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' }); isScript && len(words) > 0 {
		return words[0]
	}
	return ""
}

// isDeclared reports whether a command of the configuration makes good an omission.
func isDeclared(c config.Config, p toolchain.Project, o toolchain.Omission) bool {
	// `npm test` is `npm run test`, and `pytest` is `python3 -m pytest`.
	bare := func(words []string) []string {
		return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(strings.Fields("run npx python python3 -m"), word) })
	}
	return slices.ContainsFunc(c.Test.Commands, func(command config.Command) bool {
		run, wanted := bare(command.Run), bare(o.Run)
		return filepath.Join(p.Root, command.Dir) == p.Dir && slices.Equal(run[:min(len(run), len(wanted))], wanted)
	})
}
