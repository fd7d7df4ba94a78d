package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// DefaultClock is ASSAY_NOW where no rule sets it.
var DefaultClock = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Settings is what the configuration says of one test.
type Settings struct {
	SharedProcess, PackageKeys, Network, Cache, Sandbox, MayNotStart, Postgres bool
	// SubtestsApart gives each first-level subtest a process. Quarantine keeps a failure from failing the run.
	SubtestsApart, Quarantine bool
	// Kind is empty unless a rule names one.
	Kind string
	// Timeout and MaxAge are 0 unless a rule sets them.
	Timeout, MaxAge time.Duration
	Clock           time.Time
	Env             map[string]string
	// PassEnv is sorted and has no name twice.
	PassEnv []string
	// Needs names the actions to build first.
	Needs  []string
	Suites []*Suite
	// Args are those of its suites.
	Args []string
}

// Settings merges [test] with each of c.Test.Rules whose index applies, later
// rules winning field by field. The result shares only Suites with c.
func (c Config) Settings(applies func(rule int) bool) Settings {
	s := Settings{
		Sandbox: true, Postgres: true, Clock: DefaultClock,
		Env: maps.Clone(c.Test.Env), PassEnv: slices.Clone(c.Test.PassEnv),
	}
	var cache *bool
	for i := range c.Test.Rules {
		if rule := &c.Test.Rules[i]; applies(i) {
			s.apply(rule)
			cache = cmp.Or(rule.Cache, cache)
		}
	}
	// No key can vouch for what a test outside the sandbox saw.
	s.Cache = s.Sandbox && !s.Network
	override(&s.Cache, cache)
	// A reused pass would hide the leak that it made.
	s.Cache = s.Cache && !slices.ContainsFunc(s.Suites, func(suite *Suite) bool { return suite.Unchanged != nil })
	slices.Sort(s.PassEnv)
	s.PassEnv = slices.Compact(s.PassEnv)
	return s
}

func (s *Settings) apply(r *Rule) {
	if r.Process != "" {
		s.SharedProcess, s.SubtestsApart = r.Process == "package", r.Process == "subtest"
	}
	override(&s.Quarantine, r.Quarantine)
	override(&s.PackageKeys, r.PackageKeys)
	override(&s.Network, r.Network)
	override(&s.Sandbox, r.Sandbox)
	override(&s.MayNotStart, r.MayNotStart)
	override(&s.Postgres, r.Postgres)
	override(&s.Clock, r.Clock)
	s.Kind = cmp.Or(r.Kind, s.Kind)
	s.Timeout = cmp.Or(r.Timeout, s.Timeout)
	s.MaxAge = cmp.Or(r.MaxAge, s.MaxAge)
	if s.Env == nil && len(r.Env) > 0 {
		s.Env = make(map[string]string, len(r.Env))
	}
	maps.Copy(s.Env, r.Env)
	s.PassEnv, s.Needs = append(s.PassEnv, r.PassEnv...), append(s.Needs, r.Needs...)
	if r.Suite != nil {
		s.Suites, s.Args = append(s.Suites, r.Suite), append(s.Args, r.Suite.Args...)
	}
}

func override[T any](setting, by *T) {
	if by != nil {
		*setting = *by
	}
}

// Defaults returns the settings of [test] alone.
func (c Config) Defaults() Settings { return c.Settings(func(int) bool { return false }) }

// RuleHelp words the rule that gives a setting to the tests that a target names.
func RuleHelp(match, setting string) string {
	return fmt.Sprintf("add a [[test.rule]] with match = %q and %s to %s", match, setting, Name)
}
