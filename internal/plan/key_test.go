package plan

import (
	"testing"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/sandbox"
)

// conditions is all that a profile's part of a key is made from.
type conditions struct {
	rules     config.Settings
	variables []environ.Variable
	passed    []string
	timeout   time.Duration
	machine   cluster.Machine
	servers   cas.Digest
	args      []string
}

func (c conditions) key() actions.Key {
	profile := Profile{Rules: c.rules, Env: environ.New(c.variables, c.rules, environ.Overrides{Passed: c.passed}), Timeout: c.timeout}
	return actions.Action{Name: "test", Settings: actions.NewSettings(profile.on(c.machine, c.servers, c.args).inputs)}.Key()
}

func TestWhatIsInAKey(t *testing.T) {
	t.Setenv("TEST_BACKEND", "sqlite")
	usual := conditions{rules: config.Config{}.Defaults(), timeout: time.Minute, machine: cluster.Machine{Level: sandbox.Namespaces}}
	seen := map[actions.Key]string{usual.key(): "the usual"}
	for name, change := range map[string]func(*conditions){
		"the level":            func(c *conditions) { c.machine.Level = sandbox.Observed },
		"root":                 func(c *conditions) { c.machine.AsRoot = true },
		"the servers":          func(c *conditions) { c.servers = cas.Digest{1} },
		"the timeout":          func(c *conditions) { c.timeout++ },
		"two arguments":        func(c *conditions) { c.args = []string{"a", "b"} },
		"one argument":         func(c *conditions) { c.args = []string{"a b"} },
		"the clock":            func(c *conditions) { c.rules.Clock = c.rules.Clock.Add(1) },
		"the network":          func(c *conditions) { c.rules.Network = true },
		"the sandbox":          func(c *conditions) { c.rules.Sandbox = false },
		"caching":              func(c *conditions) { c.rules.Cache = false },
		"package keys":         func(c *conditions) { c.rules.PackageKeys = true },
		"max_age":              func(c *conditions) { c.rules.MaxAge = time.Hour },
		"may_not_start":        func(c *conditions) { c.rules.MayNotStart = true },
		"a rule's variable":    func(c *conditions) { c.rules.Env = map[string]string{"A": "1"} },
		"an empty variable":    func(c *conditions) { c.passed = []string{"A="} },
		"a passed variable":    func(c *conditions) { c.rules.PassEnv = []string{"TEST_BACK*"} },
		"a toolchain's option": func(c *conditions) { c.variables = []environ.Variable{{Name: "GOGC", Value: "off"}} },
	} {
		c := usual
		change(&c)
		if other, ok := seen[c.key()]; ok {
			t.Errorf("%s gives the same key as %s", name, other)
		}
		seen[c.key()] = name
	}
	for name, change := range map[string]func(*conditions){
		"the kind":                 func(c *conditions) { c.rules.Kind = "db" },
		"a variable that is unset": func(c *conditions) { c.passed = []string{"NO_SUCH_VARIABLE"} },
		"where a tool lies":        func(c *conditions) { c.variables = []environ.Variable{{Name: "PATH", Value: "/opt", Incidental: true}} },
	} {
		c := usual
		if change(&c); c.key() != usual.key() {
			t.Errorf("%s is in the key", name)
		}
	}
}

func TestAnUnsandboxedTestIsKeyedByEveryVariable(t *testing.T) {
	c := conditions{rules: config.Config{}.Defaults()}
	for sandboxed, counts := range map[bool]bool{true: false, false: true} {
		c.rules.Sandbox = sandboxed
		t.Setenv("TEST_BACKEND", "sqlite")
		before := c.key()
		if t.Setenv("OLDPWD", t.TempDir()); c.key() != before {
			t.Errorf("sandbox = %t: a shell's own variable is in the key", sandboxed)
		}
		if t.Setenv("TEST_BACKEND", "postgres"); (c.key() != before) != counts {
			t.Errorf("sandbox = %t: the variable counts: %t", sandboxed, !counts)
		}
	}
}
