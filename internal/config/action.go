package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Action is one [action.NAME] section. It has a command.
type Action struct {
	Line int
	Run  []string
	// Outputs are clean paths below the workspace's root. No output of any action
	// is another, or lies in one.
	Outputs []string
	// Needs names other actions. They form no cycle.
	Needs   []string
	Env     map[string]string
	PassEnv []string
	Timeout time.Duration
}

func (a *Action) keys() keys {
	return keys{
		"run": into(&a.Run, command), "outputs": into(&a.Outputs, listOf(output)), "needs": into(&a.Needs, listOf(word)),
		"env": into(&a.Env, variables), "pass_env": into(&a.PassEnv, listOf(variablePattern)), "timeout": into(&a.Timeout, duration),
	}
}

func output(n *node) (string, error) {
	path, err := text(n)
	if err != nil {
		return "", err
	}
	path = filepath.Clean(path)
	if first, _, _ := strings.Cut(path, "/"); !filepath.IsLocal(path) || path == "." || first == ".git" || path == Name {
		return "", invalid(n.line, "%q cannot be an output", printable(path)).WithHelp("Name a file or folder below the workspace's root, such as build/app.")
	}
	return path, nil
}

func (c *Config) decodeActions(n *node) error {
	c.Actions = map[string]Action{}
	return named(n, "action", func(child *node, header string) error {
		action := Action{Line: child.line}
		if err := action.keys().decode(child, header); err != nil {
			return err
		}
		if action.Run == nil {
			return invalid(child.line, "%s has no command", header).WithHelp(`Add one: run = ["cc", "-o", "build/app", "app.c"].`)
		}
		c.Actions[child.key] = action
		return nil
	})
}

// checkActions checks what no one section can show.
func (c *Config) checkActions() error {
	for _, rule := range c.Test.Rules {
		if err := c.checkNeeds(rule.Needs, rule.Line); err != nil {
			return err
		}
	}
	owners, names := map[string]string{}, slices.Sorted(maps.Keys(c.Actions))
	for _, name := range names {
		if err := c.checkNeeds(c.Actions[name].Needs, c.Actions[name].Line); err != nil {
			return err
		}
		for _, path := range c.Actions[name].Outputs {
			if other, taken := owners[path]; taken {
				return invalid(c.Actions[name].Line, "%s is an output of both %s and %s", printable(path), other, name).WithHelp("Give each output one action.")
			}
			owners[path] = name
		}
	}
	done := map[string]bool{}
	for _, name := range names {
		for _, path := range c.Actions[name].Outputs {
			for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
				if other, taken := owners[dir]; taken {
					return invalid(c.Actions[name].Line, "%s lies in %s, which is an output of %s", printable(path), printable(dir), other).WithHelp("Give each output one action.")
				}
			}
		}
		if cycle := c.cycleFrom([]string{name}, done); cycle != nil {
			return invalid(c.Actions[cycle[0]].Line, "these actions need each other: %s", strings.Join(cycle, ", ")).WithHelp("Remove one of the needs.")
		}
	}
	return nil
}

func (c *Config) checkNeeds(needs []string, line int) error {
	for _, name := range needs {
		if _, ok := c.Actions[name]; !ok {
			return invalid(line, "needs names %q, and there is no such action", name).WithHelp("Add an [action." + name + "] section, or mend the name.")
		}
	}
	return nil
}

// cycleFrom follows the needs of a path's last action. done holds those that lead to no cycle.
func (c *Config) cycleFrom(path []string, done map[string]bool) []string {
	last := path[len(path)-1]
	for _, next := range c.Actions[last].Needs {
		if i := slices.Index(path, next); i >= 0 {
			return path[i:]
		}
		if !done[next] {
			if cycle := c.cycleFrom(append(path, next), done); cycle != nil {
				return cycle
			}
		}
	}
	done[last] = true
	return nil
}
