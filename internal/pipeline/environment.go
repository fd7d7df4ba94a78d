package pipeline

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/toolchain"
)

// environment is the variables of the tests that share their rules.
type environment struct {
	values map[string]string
	// inputs covers those that are in the key.
	inputs  []actions.Input
	secrets *strings.Replacer
	// programs lists the folders on PATH, which stay visible in the user's home.
	programs func() []string
}

// newEnvironment lets the later of these win: assay's fixed variables, the
// toolchain's, the configuration's and the command line's.
func newEnvironment(variables []toolchain.Variable, rules config.Settings, passed []string) *environment {
	values := map[string]string{"TZ": "UTC", "LANG": "C.UTF-8", "ASSAY_NOW": rules.Clock.Format(time.RFC3339Nano)}
	keyed := map[string]bool{"TZ": true, "LANG": true, "ASSAY_NOW": true}
	set := func(name, value string, inKey bool) { values[name], keyed[name] = value, inKey }
	if !rules.Sandbox {
		for _, pair := range os.Environ() {
			name, value, _ := strings.Cut(pair, "=")
			set(name, value, keyed[name])
		}
	}
	for _, v := range variables {
		set(v.Name, v.Value, !v.Incidental)
	}
	pass := func(name string) {
		if value, ok := os.LookupEnv(name); ok && name != "PATH" {
			set(name, value, true)
		}
	}
	for name, value := range rules.Env {
		set(name, value, true)
	}
	for _, name := range rules.PassEnv {
		pass(name)
	}
	for _, pair := range passed {
		if name, value, given := strings.Cut(pair, "="); given {
			set(name, value, true)
		} else {
			pass(name)
		}
	}
	e := &environment{values: values, secrets: newRedactor(values)}
	e.programs = sync.OnceValue(func() (dirs []string) {
		for _, dir := range filepath.SplitList(values["PATH"]) {
			if target, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) {
				dirs = append(dirs, target)
			}
		}
		return dirs
	})
	for name, value := range values {
		if keyed[name] {
			e.inputs = append(e.inputs, actions.Input{Name: "the variable " + name, Digest: cas.Join(value)})
		}
	}
	return e
}

// with returns the variables as NAME=VALUE, with some added or replaced.
func (e *environment) with(extra map[string]string) []string {
	all := maps.Clone(e.values)
	maps.Copy(all, extra)
	delete(all, "PWD") // It is the action's own folder.
	pairs := make([]string, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, name+"="+all[name])
	}
	return pairs
}

// withheld returns those of some names that the user has set and a test does
// not see as set. Names that only say where things are do not count.
func (e *environment) withheld(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		value := os.Getenv(name)
		return value == "" || value == e.values[name] || slices.Contains([]string{"PATH", "PWD", "HOME", "TMPDIR", "GOTMPDIR"}, name) ||
			strings.HasPrefix(name, "ASSAY_")
	})
}
