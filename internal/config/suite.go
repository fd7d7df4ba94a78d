package config

import (
	"maps"
	"slices"
	"time"
)

// Suite is what one [suite.NAME] section has besides the keys of a rule.
type Suite struct {
	Name string
	Line int
	// Default says that a run takes its tests without being asked.
	Default     bool
	RequiresEnv []string
	// Preflight and Unchanged are commands, or nil.
	Preflight, Unchanged []string
	Budget               time.Duration
}

func (s *Suite) keys() keys {
	return keys{
		"default": into(&s.Default, boolean), "requires_env": into(&s.RequiresEnv, listOf(variableName)),
		"preflight": into(&s.Preflight, command), "unchanged": into(&s.Unchanged, command), "budget": into(&s.Budget, duration),
	}
}

// decodeSuites puts each suite's rule before the others, which can then refine it.
func (c *Config) decodeSuites(n *node) error {
	var rules []Rule
	err := named(n, "suite", func(child *node, header string) error {
		rule := Rule{Line: child.line, Suite: &Suite{Name: child.key, Line: child.line, Default: true}}
		known := rule.keys()
		maps.Copy(known, rule.Suite.keys())
		if err := known.decode(child, header); err != nil {
			return err
		}
		if rule.Match == "" && rule.Name == nil {
			return invalid(child.line, "%s does not say which tests it has", header).WithHelp(`Add a target: match = "./e2e/...".`)
		}
		rule.PassEnv = append(rule.PassEnv, rule.Suite.RequiresEnv...)
		rules = append(rules, rule)
		return nil
	})
	c.Test.Rules = slices.Concat(rules, c.Test.Rules)
	return err
}
