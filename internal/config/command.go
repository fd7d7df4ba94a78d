package config

import (
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

const commandHeader = "[[test.command]]"

// Command is one [[test.command]]. It has a name that no other has, and something to run.
type Command struct {
	Line int
	Name string
	Run  []string
	// Dir is a clean path from the workspace's root, or "".
	Dir string
}

func (c *Command) keys() keys {
	return keys{"name": into(&c.Name, word), "run": into(&c.Run, command), "dir": into(&c.Dir, folder)}
}

func folder(n *node) (string, error) {
	path, err := text(n)
	if err == nil && !filepath.IsLocal(path) {
		err = invalid(n.line, "%q is not a folder of the workspace", printable(path)).WithHelp("Spell it from the workspace's root, such as web.")
	}
	return filepath.Clean(path), err
}

func (t *Test) decodeCommands(n *node) error {
	if n.kind != unstable.Array {
		return n.wrongType("a list of tables").WithHelp("Start each command with " + commandHeader + ", in double brackets.")
	}
	for _, item := range n.children {
		c := Command{Line: item.line}
		if err := c.keys().decode(item, commandHeader); err != nil {
			return err
		}
		switch {
		case c.Name == "":
			return invalid(c.Line, "%s has no name", commandHeader).WithHelp(`Add one: name = "golden".`)
		case c.Run == nil:
			return invalid(c.Line, "%s has no command", commandHeader).WithHelp(`Add one: run = ["scripts/test_golden.sh"].`)
		case slices.ContainsFunc(t.Commands, func(other Command) bool { return other.Name == c.Name }):
			return invalid(c.Line, "two commands are named %s", c.Name).WithHelp("Give each a name of its own.")
		}
		t.Commands = append(t.Commands, c)
	}
	return nil
}

// Invokes reports whether the suite starts its runner in a way of its own. A nil suite does not.
func (s *Suite) Invokes() bool { return s != nil && (s.Script != "" || s.Args != nil) }
