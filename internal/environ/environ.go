// Package environ says which variables a sandboxed process gets, which of them are
// in its key, and which parts of them must not be shown.
package environ

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/workspace"
)

// Variable is one entry of a command's environment.
type Variable struct {
	Name, Value string
	// Incidental says that the value is this machine's way to find something,
	// and stays out of the key.
	Incidental bool
}

// Tools lets a process with a private HOME use the user's toolchains.
type Tools struct {
	Variables []Variable
	// Readable folders stay visible although they lie in the user's home. Shared ones are
	// really writable. The files in Trusted ones are in no trace: Inputs stands for them.
	Readable, Shared, Trusted []string
	Inputs                    []actions.Input
}

// Overrides is what one run adds to every environment.
type Overrides struct {
	// Passed holds the values of --env: NAME, PREFIX* or NAME=VALUE.
	Passed []string
	// Tokens are secret in whatever variable they occur.
	Tokens []string
}

// Environment is the variables of the processes that share their rules.
type Environment struct {
	Values map[string]string
	// Inputs covers those that are in the key.
	Inputs  []actions.Input
	Secrets *secret.Set
	// Programs lists the folders on PATH, which stay visible in the user's home.
	Programs func() []string

	// spelled holds the names whose values the user spelled out.
	spelled map[string]bool
}

// New lets the later of these win: assay's fixed variables, the toolchain's, the
// configuration's and the command line's.
func New(variables []Variable, rules config.Settings, overrides Overrides) *Environment {
	e := &Environment{Values: map[string]string{"TZ": "UTC", "LANG": "C.UTF-8", "ASSAY_NOW": rules.Clock.Format(time.RFC3339Nano)}, spelled: map[string]bool{}}
	keyed := map[string]bool{"TZ": true, "LANG": true, "ASSAY_NOW": true}
	set := func(name, value string, inKey bool) { e.Values[name], keyed[name] = value, inKey }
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
	for name, value := range rules.Env {
		set(name, value, true)
		e.spelled[name] = true
	}
	for _, word := range slices.Concat(rules.PassEnv, overrides.Passed) {
		if name, value, ok := strings.Cut(word, "="); ok {
			set(name, value, true)
			e.spelled[name] = true
		} else if word != "PATH" {
			for _, name := range userVariables(word) {
				set(name, os.Getenv(name), true)
			}
		}
	}
	for name, value := range e.Values {
		if keyed[name] {
			e.Inputs = append(e.Inputs, actions.Input{Name: "the variable " + name, Digest: cas.Join(value)})
		}
	}
	e.Secrets = secret.Find(e.Values, slices.DeleteFunc(slices.Clone(overrides.Tokens), func(token string) bool { return !e.holds(token) })...)
	e.Programs = sync.OnceValue(func() (dirs []string) {
		for _, dir := range e.Path() {
			if filepath.IsAbs(dir) {
				// Looking for a program in a folder that is not there yet must be seen too.
				dirs = append(dirs, workspace.Resolve(filepath.Clean(dir)))
			}
		}
		return dirs
	})
	return e
}

func (e *Environment) holds(token string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e.Values)), func(value string) bool { return strings.Contains(value, token) })
}

// HoldsSecret reports whether it has a secret, or one of some tokens. The values that
// the configuration spells out are public.
func (e *Environment) HoldsSecret(public map[string]string, tokens []string) bool {
	for name, value := range e.Values {
		if secret.In(name, value) && public[name] != value {
			return true
		}
	}
	return slices.ContainsFunc(tokens, e.holds)
}

// Path returns the entries of PATH.
func (e *Environment) Path() []string { return filepath.SplitList(e.Values["PATH"]) }

// Pairs returns the variables of a process in dir as NAME=VALUE, with some added or replaced.
func (e *Environment) Pairs(dir string, extra map[string]string) []string {
	all := maps.Clone(e.Values)
	maps.Copy(all, extra)
	all["PWD"] = dir
	pairs := make([]string, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, name+"="+all[name])
	}
	return pairs
}

// scriptLimit bounds a file that is searched for the names of variables.
const scriptLimit = 1 << 20

// shellVariables are those that a shell changes by itself.
var shellVariables = []string{"_", "PWD", "OLDPWD", "SHLVL"}

// isPrivate reports whether a test has its own value of a variable, or no use for the user's.
func isPrivate(name string) bool {
	return slices.Contains([]string{"PATH", "HOME", "TMPDIR", "GOTMPDIR"}, name) || slices.Contains(shellVariables, name) || strings.HasPrefix(name, "ASSAY_")
}

// Withheld returns those of some names that the user has set and a process does not see
// as set. A name that ends in * stands for all that start so.
func (e *Environment) Withheld(names []string) (withheld []string) {
	for _, name := range names {
		for _, name := range userVariables(name) {
			seen, passed := e.Values[name]
			same := passed && (seen == os.Getenv(name) || name == "TZ" && "Etc/"+seen == os.Getenv(name))
			if !same && !isPrivate(name) && !slices.Contains(withheld, name) {
				withheld = append(withheld, name)
			}
		}
	}
	return withheld
}

// userVariables returns the names that the user has set, of one name or one PREFIX*.
func userVariables(pattern string) (names []string) {
	prefix, wild := strings.CutSuffix(pattern, "*")
	if _, set := os.LookupEnv(pattern); set && !wild {
		return []string{pattern}
	} else if !wild {
		return nil
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, prefix) && !isPrivate(name) {
			names = append(names, name)
		}
	}
	return names
}

// Spelled reports whether the user gave a variable its value, in a rule or a flag.
func (e *Environment) Spelled(name string) bool { return e.spelled[name] }

// Scripts reads each script once, for the variables that it names. The zero Scripts is ready.
type Scripts struct{ read sync.Map }

// AskedFor returns the variables that a process may have looked for: those that it
// was seen to, and those that the groups of a pattern find in the scripts that it ran.
func (s *Scripts) AskedFor(use *regexp.Regexp, seen, scripts []string) []string {
	names := slices.Clone(seen)
	for _, path := range slices.Compact(slices.Sorted(slices.Values(scripts))) {
		known, _ := s.read.LoadOrStore(path, sync.OnceValue(func() []string { return variablesIn(path, use) }))
		names = append(names, known.(func() []string)()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return isPrivate(name) || strings.ContainsAny(name, " {") })
}

func variablesIn(path string, use *regexp.Regexp) (names []string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > scriptLimit {
		return nil
	}
	text, _ := os.ReadFile(path) // Then it names none.
	for _, match := range use.FindAllSubmatch(text, -1) {
		names = append(names, string(bytes.Join(match[1:], nil)))
	}
	return names
}
