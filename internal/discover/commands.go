package discover

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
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
		}.Group(toolchain.Info{Tool: commandTool, Workspace: root, Options: q.Options, Tools: t.Tools(ctx, dir, root)})
		g.Info().ID, g.Info().Path = commandTool, commandTool
		groups = append(groups, g)
	}
	return groups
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
