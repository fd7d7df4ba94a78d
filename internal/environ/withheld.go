package environ

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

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
