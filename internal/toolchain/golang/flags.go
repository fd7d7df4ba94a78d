package golang

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// stage is the first step that a flag of `go test` affects.
type stage int

const (
	lists  stage = iota // changes which files and packages there are
	builds              // goes to the compiler's driver
	runs                // goes to the test binary
	own                 // assay gives it its effect
)

// FlagSpec describes a flag of `go test` that assay accepts.
type FlagSpec struct {
	Name string
	// Value names the flag's argument. A boolean flag has none.
	Value, Usage string
	stage        stage
}

// FlagSpecs lists the accepted flags.
var FlagSpecs = []FlagSpec{
	{"race", "", "enable the race detector", lists},
	{"msan", "", "enable the memory sanitizer", lists},
	{"asan", "", "enable the address sanitizer", lists},
	{"tags", "list", "build tags", lists},
	{"mod", "mode", "module download mode: readonly, vendor or mod", lists},
	{"modfile", "file", "read this file instead of go.mod", lists},
	{"trimpath", "", "remove file system paths from the binaries", builds},
	{"buildvcs", "", "stamp binaries with version control information", builds},
	{"asmflags", "flags", "arguments for the assembler", own},
	{"pgo", "file", "profile for profile-guided optimisation", builds},
	{"gcflags", "flags", "arguments for the compiler", own},
	{"ldflags", "flags", "arguments for the linker", own},
	{"vet", "list", "vet checks to run, or off, or all", own},
	{"short", "", "tell long-running tests to shorten their run", runs},
	{"fullpath", "", "show full file names in messages", runs},
	{"parallel", "n", "parallel subtests in each test's process", runs},
	{"cpu", "list", "GOMAXPROCS values to run each test with", runs},
	{"run", "regexp", "run only the tests and subtests that match", own},
	{"skip", "regexp", "leave out the tests and subtests that match", own},
	{"count", "n", "run each test n times, without the cache", own},
	{"timeout", "duration", "time limit for each test (default 10m, 0 for none)", own},
	{"failfast", "", "start no test after the first failure", own},
	{"shuffle", "seed", "off, on or a seed: shuffle tests that share a process too", own},
	{"p", "n", "programs to run at once", own},
	{"cover", "", "measure coverage", own},
	{"covermode", "mode", "set, count or atomic", own},
	{"coverpkg", "patterns", "packages to measure coverage in", own},
	{"coverprofile", "file", "write the merged coverage profile", own},
}

// Flag is one flag of `go test`, as typed.
type Flag struct{ Name, Value string }

// Options are the flags that hold for one module: GOFLAGS, then the user's.
type Options struct {
	// Count is zero unless -count was given.
	Count int
	// Timeout is nil unless -timeout was given.
	Timeout *time.Duration
	// Seed is the number given to -shuffle, if any.
	Seed            *int64
	Jobs            int
	FailFast, Cover bool
	CoverProfile    string

	values            map[string]string
	gcflags, ldflags  []string
	asmflags          []string
	run, skip         filter
	race, shuffle     bool
	listArgs, runArgs []string
	buildArgs         []string
}

// ParseFlags checks flags and gives them their meaning. Later ones win.
func ParseFlags(flags []Flag) (*Options, error) {
	// With a profile, `go list` names a copy of each package that a command links.
	o := &Options{values: map[string]string{}, listArgs: []string{"-pgo=off"}}
	for _, flag := range flags {
		if err := o.set(flag); err != nil {
			return nil, event.Errorf(event.UsageInvalid, "invalid value %q for -%s: %v", flag.Value, flag.Name, err)
		}
	}
	for _, spec := range FlagSpecs {
		value, given := o.values[spec.Name]
		if !given || spec.Value == "" && value == "false" && spec.stage == runs {
			continue
		}
		switch arg := spec.Name + "=" + value; spec.stage {
		case lists:
			o.listArgs, o.buildArgs = append(o.listArgs, "-"+arg), append(o.buildArgs, "-"+arg)
		case builds:
			o.buildArgs = append(o.buildArgs, "-"+arg)
		case runs:
			o.runArgs = append(o.runArgs, "-test."+arg)
		}
	}
	if mode := o.values["covermode"]; o.race && mode != "" && mode != "atomic" {
		return nil, event.Errorf(event.UsageInvalid, "-race needs -covermode=atomic")
	}
	o.Cover = o.Cover || o.values["covermode"]+o.values["coverpkg"]+o.CoverProfile != ""
	return o, nil
}

func (o *Options) set(flag Flag) (err error) {
	o.values[flag.Name] = flag.Value
	switch flag.Name {
	case "race":
		o.race, err = strconv.ParseBool(flag.Value)
	case "cover":
		o.Cover, err = strconv.ParseBool(flag.Value)
	case "failfast":
		o.FailFast, err = strconv.ParseBool(flag.Value)
	case "short", "fullpath", "msan", "asan", "trimpath":
		var on bool
		on, err = strconv.ParseBool(flag.Value)
		o.values[flag.Name] = strconv.FormatBool(on)
	case "count":
		o.Count, err = positive(flag.Value)
	case "p":
		o.Jobs, err = positive(flag.Value)
	case "parallel":
		_, err = positive(flag.Value)
	case "timeout":
		o.Timeout = new(time.Duration)
		*o.Timeout, err = time.ParseDuration(flag.Value)
	case "shuffle":
		if o.shuffle, o.Seed = flag.Value != "off", nil; o.shuffle && flag.Value != "on" {
			o.Seed = new(int64)
			*o.Seed, err = strconv.ParseInt(flag.Value, 10, 64)
		}
	case "run":
		o.run, err = parseFilter(flag.Value)
	case "skip":
		o.skip, err = parseFilter(flag.Value)
	case "gcflags":
		o.gcflags = append(o.gcflags, flag.Value)
	case "asmflags":
		o.asmflags = append(o.asmflags, flag.Value)
	case "ldflags":
		o.ldflags = append(o.ldflags, flag.Value)
	case "coverprofile":
		o.CoverProfile = flag.Value
	case "covermode":
		err = oneOf(flag.Value, "set", "count", "atomic")
	case "mod":
		err = oneOf(flag.Value, "", "readonly", "vendor", "mod")
	}
	if numeric, ok := err.(*strconv.NumError); ok { //nolint:errorlint // strconv's errors are never wrapped.
		return numeric.Err
	}
	return err
}

type badValue string

func (b badValue) Error() string { return string(b) }

func positive(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, badValue("want a number from 1 up")
	}
	return n, nil
}

func oneOf(text string, allowed ...string) error {
	if slices.Contains(allowed, text) {
		return nil
	}
	return badValue("want one of " + strings.TrimPrefix(strings.Join(allowed, ", "), ", "))
}

// defaultFlags picks from GOFLAGS the flags that assay knows. The go command
// applies the rest by itself.
func defaultFlags(goflags string) ([]Flag, error) {
	var flags []Flag
	for _, word := range splitQuoted(goflags) {
		name, value, given := strings.Cut(strings.TrimLeft(word, "-"), "=")
		name = strings.TrimPrefix(name, "test.")
		if name == "overlay" || name == "exec" {
			return nil, event.Errorf(event.UsageInvalid, "GOFLAGS has -%s, which assay does not support", name).
				WithHelp("remove it from GOFLAGS for this command")
		}
		if !given {
			value = "true"
		}
		if slices.ContainsFunc(FlagSpecs, func(spec FlagSpec) bool { return spec.Name == name }) {
			flags = append(flags, Flag{name, value})
		}
	}
	return flags, nil
}

// splitQuoted splits a list as the go command does: at spaces, but for a word
// that is wholly in quotes.
func splitQuoted(list string) []string {
	var words []string
	for list = strings.TrimSpace(list); list != ""; list = strings.TrimSpace(list) {
		var word string
		if quote := list[:1]; quote == `"` || quote == "'" {
			word, list, _ = strings.Cut(list[1:], quote)
		} else {
			word = strings.Fields(list)[0]
			list = list[len(word):]
		}
		words = append(words, word)
	}
	return words
}
