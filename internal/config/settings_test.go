package config

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const layered = `
[test]
env = { A = "test", B = "test" }
pass_env = ["Z", "M"]

[[test.rule]] # 0
network = true
[[test.rule]] # 1
network = false
[[test.rule]] # 2
sandbox = false
[[test.rule]] # 3
cache = true
[[test.rule]] # 4
cache = false

[[test.rule]] # 5
process = "package"
keys = "package"
kind = "slow"
may_not_start = true
postgres = false
timeout = "1m"
max_age = "1h"
clock = "2024-01-01T00:00:00Z"
env = { B = "first", C = "first" }
pass_env = ["Z", "K"]

[[test.rule]] # 6
process = "test"
timeout = "2m"
env = { C = "second" }
`

func TestSettings(t *testing.T) {
	c, err := parse([]byte(layered))
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name   string
		rules  []int
		change func(*Settings)
	}{
		{"later rules win by field", []int{5, 6}, func(s *Settings) {
			s.PackageKeys, s.MayNotStart, s.Postgres, s.Kind = true, true, false, "slow"
			s.Timeout, s.MaxAge, s.Clock = 2*time.Minute, time.Hour, s.Clock.AddDate(24, 0, 0)
			s.Env, s.PassEnv = map[string]string{"A": "test", "B": "first", "C": "second"}, []string{"K", "M", "Z"}
		}},
		{"no rule, and no trace of earlier calls", nil, func(*Settings) {}},
		{"the network turns the cache off", []int{0}, func(s *Settings) { s.Network, s.Cache = true, false }},
		{"only while it is on", []int{0, 1}, func(*Settings) {}},
		{"no sandbox turns the cache off", []int{2}, func(s *Settings) { s.Sandbox, s.Cache = false, false }},
		{"an explicit cache wins", []int{0, 2, 3}, func(s *Settings) { s.Network, s.Sandbox = true, false }},
		{"the last explicit cache wins", []int{3, 4}, func(s *Settings) { s.Cache = false }},
	} {
		want := Settings{
			Cache: true, Sandbox: true, Postgres: true, Clock: time.Unix(946684800, 0),
			Env: map[string]string{"A": "test", "B": "test"}, PassEnv: []string{"M", "Z"},
		}
		tc.change(&want)
		got := c.Settings(func(rule int) bool { return slices.Contains(tc.rules, rule) })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.name, diff)
		}
	}
}

func TestSettingsWithoutAFileAllocateNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { Config{}.Settings(nil) }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}
