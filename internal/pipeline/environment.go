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
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
)

// environment is the variables of the tests that share their rules.
type environment struct {
	values map[string]string
	// given holds those whose values the user spelled out.
	given map[string]bool
	// inputs covers those that are in the key.
	inputs  []actions.Input
	secrets *secret.Set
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
			// Nothing sees which of them it reads.
			set(name, value, !slices.Contains(shellVariables, name) && !strings.HasPrefix(name, "ASSAY_") || keyed[name])
		}
	}
	for _, v := range variables {
		set(v.Name, v.Value, !v.Incidental || keyed[v.Name])
	}
	pass := func(name string) {
		if prefix, wild := strings.CutSuffix(name, "*"); wild {
			for _, pair := range os.Environ() {
				if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, prefix) && !isPrivate(name) {
					set(name, value, true)
				}
			}
		} else if value, ok := os.LookupEnv(name); ok && name != "PATH" {
			set(name, value, true)
		}
	}
	given := map[string]bool{}
	for name, value := range rules.Env {
		set(name, value, true)
		given[name] = true
	}
	for _, name := range rules.PassEnv {
		pass(name)
	}
	for _, pair := range passed {
		if name, value, ok := strings.Cut(pair, "="); ok {
			set(name, value, true)
			given[name] = true
		} else {
			pass(name)
		}
	}
	e := &environment{values: values, given: given, secrets: secret.Find(values)}
	e.programs = sync.OnceValue(func() (dirs []string) {
		for _, dir := range filepath.SplitList(values["PATH"]) {
			if filepath.IsAbs(dir) {
				dirs = append(dirs, resolveExisting(filepath.Clean(dir)))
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
// not see as set.
func (e *environment) withheld(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		value, set := os.LookupEnv(name)
		seen, passed := e.values[name]
		return !set || passed && value == seen || isPrivate(name)
	})
}

// shellVariables are those that a shell changes by itself.
var shellVariables = []string{"_", "PWD", "OLDPWD", "SHLVL"}

// isPrivate reports whether a test has its own value of a variable, or no use for the user's.
func isPrivate(name string) bool {
	return slices.Contains([]string{"PATH", "HOME", "TMPDIR", "GOTMPDIR"}, name) || slices.Contains(shellVariables, name) || strings.HasPrefix(name, "ASSAY_")
}

// resolveExisting resolves the links in as much of a path as exists. Looking for
// a program in a folder that is not there yet must be seen too.
func resolveExisting(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return filepath.Join(resolveExisting(filepath.Dir(path)), filepath.Base(path))
}
