package config

import (
	"maps"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A decoder checks a value and stores it.
type decoder func(*node) error

// keys gives each key of a section its decoder.
type keys map[string]decoder

func (c *Config) keys() keys {
	return keys{
		"test": c.Test.decode, "postgres": c.Postgres.decode, "service": c.decodeServices, "remote": c.Remote.decode,
		"action": c.decodeActions, "suite": c.decodeSuites, "fake": c.decodeFakes, "mail": c.Mail.decode,
	}
}

func (t *Test) keys() keys {
	return keys{
		"env": into(&t.Env, variables), "pass_env": into(&t.PassEnv, listOf(variablePattern)), "tools": into(&t.Tools, listOf(word)), "rule": t.decodeRules,
		"build": into(&t.PlainBuild, either("direct", "plain")), "command": t.decodeCommands,
	}
}

func (r *Rule) keys() keys {
	return keys{
		"match":         into(&r.Match, text),
		"name":          into(&r.Name, pattern),
		"process":       into(&r.Process, oneOf("test", "package", "subtest")),
		"quarantine":    optional(&r.Quarantine, boolean),
		"keys":          optional(&r.PackageKeys, either("function", "package")),
		"kind":          into(&r.Kind, word),
		"network":       optional(&r.Network, boolean),
		"cache":         optional(&r.Cache, boolean),
		"sandbox":       optional(&r.Sandbox, boolean),
		"may_not_start": optional(&r.MayNotStart, boolean),
		"postgres":      optional(&r.Postgres, boolean),
		"timeout":       into(&r.Timeout, duration),
		"max_age":       into(&r.MaxAge, duration),
		"clock":         optional(&r.Clock, instant),
		"needs":         into(&r.Needs, listOf(word)),
		"env":           into(&r.Env, variables),
		"pass_env":      into(&r.PassEnv, listOf(variablePattern)),
	}
}

func (p *Postgres) keys() keys {
	return keys{
		"migrations": into(&p.Migrations, text),
		"migrate":    into(&p.Migrate, command),
		"seed":       into(&p.Seed, listOf(text)),
		"database":   into(&p.Database, text),
		"programs":   into(&p.Programs, text),
		"ports":      into(&p.Ports, ports),
		"clock":      into(&p.Clock, boolean),
		"settings":   into(&p.Settings, serverSettings),
	}
}

func (s *Service) keys() keys {
	return keys{"port": into(&s.Port, port), "run": into(&s.Run, command)}
}

func into[T any](field *T, read func(*node) (T, error)) decoder {
	return func(n *node) (err error) {
		*field, err = read(n)
		return err
	}
}

func optional[T any](field **T, read func(*node) (T, error)) decoder {
	return func(n *node) error {
		value, err := read(n)
		*field = &value
		return err
	}
}

// decode reads the table n, which the file introduces with header.
func (k keys) decode(n *node, header string) error {
	if n.kind != unstable.Table {
		return n.wrongType("a table").WithHelp("Write it as a section: " + header + ".")
	}
	for _, child := range n.children {
		decode, known := k[child.key]
		if !known {
			return unknownKey(child, header, slices.Sorted(maps.Keys(k)))
		}
		if err := decode(child); err != nil {
			return err
		}
	}
	return nil
}

func (t *Test) decode(n *node) error { return t.keys().decode(n, testHeader) }

func (t *Test) decodeRules(n *node) error {
	if n.kind != unstable.Array {
		return n.wrongType("a list of tables").WithHelp("Start each rule with " + ruleHeader + ", in double brackets.")
	}
	for _, item := range n.children {
		rule := Rule{Line: item.line}
		if err := rule.keys().decode(item, ruleHeader); err != nil {
			return err
		}
		t.Rules = append(t.Rules, rule)
	}
	return nil
}

func (p *Postgres) decode(n *node) error {
	p.Line = n.line
	if err := p.keys().decode(n, postgresHeader); err != nil {
		return err
	}
	if folder, program := n.byKey["migrations"], n.byKey["migrate"]; folder != nil && program != nil {
		return invalid(max(folder.line, program.line), "%s has both migrations and migrate", postgresHeader).
			WithHelp("Keep migrations for a folder of SQL files, or migrate for a command.")
	}
	return nil
}

func (c *Config) decodeServices(n *node) error {
	c.Services = map[string]Service{}
	return named(n, "service", func(child *node, header string) error {
		service := Service{Line: child.line}
		if err := service.keys().decode(child, header); err != nil {
			return err
		}
		if service.Port == 0 {
			return invalid(child.line, "%s has no port", header).WithHelp("Add the port that tests connect to: port = 6379.")
		}
		if service.Run == nil {
			return invalid(child.line, "%s has no command", header).
				WithHelp(`Add one that listens on {port}: run = ["redis-server", "--port", "{port}"].`)
		}
		c.Services[child.key] = service
		return nil
	})
}

// named decodes each section of a family such as [service.NAME].
func named(n *node, family string, decode func(child *node, header string) error) error {
	help := "Give each " + family + " a section of its own: [" + family + ".NAME]."
	if n.kind != unstable.Table {
		return n.wrongType("a table").WithHelp(help)
	}
	for _, child := range n.children {
		if child.kind != unstable.Table {
			return child.wrongType("a table").WithHelp(help)
		}
		if !wordForm().MatchString(child.key) {
			return invalid(child.line, "%q is not a valid %s name", printable(child.key), family).WithHelp(wordHelp)
		}
		if err := decode(child, "["+family+"."+child.key+"]"); err != nil {
			return err
		}
	}
	return nil
}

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
	// Script and Args are its own way to start a project's runner: see Invokes.
	Script string
	Args   []string
	// Matrix holds the combinations that its tests run under, or is nil.
	Matrix []Variant
}

func (s *Suite) keys() keys {
	return keys{
		"script": into(&s.Script, text), "args": into(&s.Args, listOf(argument)),
		"default": into(&s.Default, boolean), "requires_env": into(&s.RequiresEnv, listOf(variableName)),
		"preflight": into(&s.Preflight, command), "unchanged": into(&s.Unchanged, command), "budget": into(&s.Budget, duration),
		"matrix": into(&s.Matrix, matrix),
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
		if rule.Match == "" && rule.Name == nil && !rule.Suite.Invokes() {
			return invalid(child.line, "%s does not say which tests it has", header).WithHelp(`Add a target: match = "./e2e/...".`)
		}
		rule.PassEnv = append(rule.PassEnv, rule.Suite.RequiresEnv...)
		rules = append(rules, rule)
		return nil
	})
	c.Test.Rules = slices.Concat(rules, c.Test.Rules)
	return err
}
