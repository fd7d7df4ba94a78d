package gocmd

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HandedFlags are those for jobs in which nothing can be cached. Any of them leaves a run to `go test`.
var HandedFlags = []FlagSpec{
	{Name: "bench", Value: "regexp", Usage: "run the benchmarks that match"},
	{Name: "benchmem", Usage: "print the benchmarks' allocations"},
	{Name: "benchtime", Value: "t", Usage: "how long, or how often, to run each benchmark"},
	{Name: "fuzz", Value: "regexp", Usage: "fuzz the target that matches"},
	{Name: "fuzztime", Value: "t", Usage: "how long, or how often, to fuzz"},
	{Name: "fuzzminimizetime", Value: "t", Usage: "how long to minimise a failing input"},
	{Name: "list", Value: "regexp", Usage: "list the tests, benchmarks and examples that match"},
	{Name: "cpuprofile", Value: "file", Usage: "write a CPU profile"},
	{Name: "memprofile", Value: "file", Usage: "write a profile of allocations"},
	{Name: "blockprofile", Value: "file", Usage: "write a profile of blocking"},
	{Name: "mutexprofile", Value: "file", Usage: "write a profile of contended locks"},
	{Name: "trace", Value: "file", Usage: "write an execution trace"},
	{Name: "c", Usage: "only compile the test binary"},
	{Name: "o", Value: "file", Usage: "keep the test binary there"},
	{Name: "exec", Value: "program", Usage: "run each test binary through a program, outside the sandbox"},
	{Name: "overlay", Value: "file", Usage: "build with the files that a JSON file replaces"},
	{Name: "memprofilerate", Value: "n"}, {Name: "blockprofilerate", Value: "n"}, {Name: "mutexprofilefraction", Value: "n"},
	{Name: "a"}, {Name: "n"}, {Name: "x"}, {Name: "work"}, {Name: "linkshared"}, {Name: "modcacherw"},
	{Name: "buildmode", Value: "mode"}, {Name: "compiler", Value: "name"}, {Name: "gccgoflags", Value: "flags"},
	{Name: "installsuffix", Value: "suffix"}, {Name: "pkgdir", Value: "dir"}, {Name: "toolexec", Value: "program"},
}

// ProfileFlags are those among them that name a file for the test binary to write.
var ProfileFlags = []string{"cpuprofile", "memprofile", "blockprofile", "mutexprofile", "trace"}

// TakeFromUserFlags removes some flags from the GOFLAGS of this process and its children, and returns
// their values. Like the go command, it reads the variable, or else what `go env -w` stored.
func TakeFromUserFlags(names ...string) map[string]string {
	list := os.Getenv("GOFLAGS")
	if list == "" {
		dir, _ := os.UserConfigDir()
		stored, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(dir, "go", "env"))) // Most users have none.
		_, list, _ = strings.Cut("\n"+string(stored), "\nGOFLAGS=")
		list, _, _ = strings.Cut(list, "\n")
	}
	taken, kept := map[string]string{}, []string(nil)
	for _, word := range SplitQuoted(list) {
		name, value, given := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if name = strings.TrimPrefix(name, "test."); !slices.Contains(names, name) {
			kept = append(kept, Quote(word))
		} else if taken[name] = value; !given {
			taken[name] = "true"
		}
	}
	if len(taken) > 0 {
		// An empty variable would leave the stored flags in force.
		_ = os.Setenv("GOFLAGS", cmp.Or(strings.Join(kept, " "), " ")) // The name is valid, and the value came from such a place.
	}
	return taken
}

// Quote undoes SplitQuoted for one word. The go command has no way to write one with both kinds of quote.
func Quote(word string) string {
	switch {
	case !strings.ContainsAny(word, " \t\n'\""):
		return word
	case strings.Contains(word, "'"):
		return `"` + word + `"`
	}
	return "'" + word + "'"
}
