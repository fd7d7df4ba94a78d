package gocmd

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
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
	{"gocoverdir", "dir", "with -cover, leave the raw coverage data here", own},
	{"artifacts", "", "keep what tests write to their ArtifactDir, in _artifacts", own},
	{"outputdir", "dir", "folder for artifacts and profiles (default: the current one)", own},
}

// TakeOver lists the flags that leave a run to `go test` even if they are only in GOFLAGS.
var TakeOver = []string{"overlay", "exec", "bench", "fuzz"}

// Options are the flags that hold for one module: GOFLAGS, then the user's.
type Options struct {
	*toolchain.Options

	// Values holds the last value of each flag.
	Values                     map[string]string
	GCFlags, LDFlags, ASMFlags []string
	// OutputDir is absolute, and set by Place.
	OutputDir string
	// These are for `go list`, a build and a test binary.
	ListArgs, BuildArgs, RunArgs []string
}

// ParseFlags checks flags and gives them their meaning. Later ones win.
func ParseFlags(flags []toolchain.Flag) (*Options, error) {
	common, err := toolchain.ParseFlags(flags)
	if err != nil {
		return nil, err
	}
	// With a profile, `go list` names a copy of each package that a command links.
	o := &Options{Options: common, Values: map[string]string{}, ListArgs: []string{"-pgo=off"}}
	for _, flag := range flags {
		if err := o.set(flag); err != nil {
			return nil, flag.Invalid(err)
		}
	}
	for _, spec := range FlagSpecs {
		value, given := o.Values[spec.Name]
		if !given || spec.Value == "" && value == "false" && spec.stage == runs {
			continue
		}
		switch arg := spec.Name + "=" + value; spec.stage {
		case lists:
			o.ListArgs, o.BuildArgs = append(o.ListArgs, "-"+arg), append(o.BuildArgs, "-"+arg)
		case builds:
			o.BuildArgs = append(o.BuildArgs, "-"+arg)
		case runs:
			o.RunArgs = append(o.RunArgs, "-test."+arg)
		}
	}
	if mode := o.Values["covermode"]; o.Race && mode != "" && mode != "atomic" {
		return nil, event.Errorf(event.UsageInvalid, "-race needs -covermode=atomic")
	}
	return o, nil
}

// Place spells the folders and files that tests leave for a user in some folder.
func (o *Options) Place(from string) {
	if o.OutputDir = Absolute(from, o.Values["outputdir"]); o.CoverProfile != "" {
		o.CoverProfile = Absolute(o.OutputDir, o.CoverProfile)
	}
}

func (o *Options) set(flag toolchain.Flag) (err error) {
	o.Values[flag.Name] = flag.Value
	switch flag.Name {
	case "short", "fullpath", "msan", "asan", "trimpath", "artifacts":
		var on bool
		on, err = strconv.ParseBool(flag.Value)
		o.Values[flag.Name] = strconv.FormatBool(on)
	case "gcflags":
		o.GCFlags = append(o.GCFlags, flag.Value)
	case "asmflags":
		o.ASMFlags = append(o.ASMFlags, flag.Value)
	case "ldflags":
		o.LDFlags = append(o.LDFlags, flag.Value)
	case "covermode":
		err = oneOf(flag.Value, "set", "count", "atomic")
	case "mod":
		err = oneOf(flag.Value, "", "readonly", "vendor", "mod")
	}
	return err
}

// VetFlags returns the flags with which `go test` runs vet, unless -vet is off.
func (o *Options) VetFlags(release Release) []string {
	switch list := o.Values["vet"]; list {
	case "":
		return strings.Fields(defaultVet[release])
	case "all":
		return nil
	default:
		return strings.Split("-"+strings.ReplaceAll(list, ",", ",-"), ",")
	}
}

func oneOf(text string, allowed ...string) error {
	if slices.Contains(allowed, text) {
		return nil
	}
	return errors.New("want one of " + strings.TrimPrefix(strings.Join(allowed, ", "), ", "))
}

// DefaultFlags picks from GOFLAGS the flags that assay knows. The go command
// applies the rest by itself.
func DefaultFlags(goflags string) ([]toolchain.Flag, error) {
	var flags []toolchain.Flag
	for _, word := range SplitQuoted(goflags) {
		name, value, given := strings.Cut(strings.TrimLeft(word, "-"), "=")
		name = strings.TrimPrefix(name, "test.")
		if slices.Contains(TakeOver, name) {
			return nil, event.Errorf(event.UsageInvalid, "GOFLAGS has -%s, which only a single run of `assay test` can obey", name).
				WithHelp("remove it from GOFLAGS for this command")
		}
		if !given {
			value = "true"
		}
		if slices.ContainsFunc(FlagSpecs, func(spec FlagSpec) bool { return spec.Name == name }) {
			flags = append(flags, toolchain.Flag{Name: name, Value: value})
		}
	}
	return flags, nil
}

// SplitQuoted splits a list as the go command does: at spaces, but for a word
// that is wholly in quotes.
func SplitQuoted(list string) []string {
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

// CoverArgs returns the coverage flags, with folders spelt from the module's and not the user's.
func (o *Options) CoverArgs(from, module string) []string {
	if !o.Cover {
		return nil
	}
	args := []string{"-cover"}
	if mode := o.Values["covermode"]; mode != "" {
		args = append(args, "-covermode="+mode)
	}
	if list := o.Values["coverpkg"]; list != "" {
		patterns := strings.Split(list, ",")
		for i, pattern := range patterns {
			if strings.HasPrefix(pattern, ".") {
				patterns[i] = Dotted(module, Absolute(from, pattern))
			}
		}
		args = append(args, "-coverpkg="+strings.Join(patterns, ","))
	}
	return args
}
