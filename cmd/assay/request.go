package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/workspace"
)

// requestFlags holds the flags that choose tests and key their results.
type requestFlags struct {
	pipeline.Request
	isolation workspace.Isolation
	timings   []string
}

func (s *requestFlags) bind(flags *pflag.FlagSet) {
	s.isolation = workspace.Auto
	flags.SortFlags = false
	flags.StringVar(&s.Name, "name", "", "only tests whose name contains `TEXT`")
	flags.StringVar(&s.Kind, "kind", "", "only tests of kind `K`: unit, process, http, db or a rule's own")
	flags.StringVar(&s.Suite, "suite", "", "only the tests of the suite `S` in assay.toml")
	flags.StringVar(&s.Tool, "tool", "", "only the tests of the runner `T`, whatever is detected")
	flags.BoolVar(&s.Failed, "failed", false, "only tests that failed or never finished last time")
	flags.StringVar(&s.Affected, "affected", "", "only tests that the changes since the git revision `REV` reach")
	flags.Lookup("affected").NoOptDefVal = plan.MergeBase
	flags.Func("shard", "only part `I/N` of the tests", s.setShard)
	flags.StringArrayVar(&s.timings, "timings", nil, "balance the shards by the durations in `FILE`, an earlier --json report")
	s.bindSandbox(flags)
}

func (s *requestFlags) bindSandbox(flags *pflag.FlagSet) {
	flags.Func("env", "pass the variable `NAME[=VALUE]` into the sandbox", s.addVariable)
	flags.Func("sandbox", "`LEVEL` is auto (the default), strict (refuse to run without namespaces) or off", s.setIsolation)
}

// bindGo adds the flags of `go test`. Their order is kept: later ones win.
func (s *requestFlags) bindGo(flags *pflag.FlagSet, hidden bool) {
	for _, spec := range gocmd.FlagSpecs {
		bindSpec(flags, spec, &s.Flags, hidden)
	}
}

// bindSpec adds one flag of `go test`, whose values go to a list.
func bindSpec(flags *pflag.FlagSet, spec gocmd.FlagSpec, list *[]toolchain.Flag, hidden bool) {
	add := func(value string) error {
		*list = append(*list, toolchain.Flag{Name: spec.Name, Value: value})
		return nil
	}
	if spec.Value == "" {
		flags.BoolFunc(spec.Name, spec.Usage, add)
	} else {
		flags.Func(spec.Name, "`"+spec.Value+"`: "+spec.Usage, add)
	}
	flags.Lookup(spec.Name).Hidden = hidden
}

func (s *requestFlags) setShard(text string) error {
	index, count, _ := strings.Cut(text, "/")
	s.Shard.Index, _ = strconv.Atoi(index)
	s.Shard.Count, _ = strconv.Atoi(count)
	if s.Shard.Index < 1 || s.Shard.Index > s.Shard.Count {
		return errors.New("want I/N with I from 1 to N, such as 2/4")
	}
	return nil
}

// addVariable leaves the check to request: pflag's error would repeat the value.
func (s *requestFlags) addVariable(pair string) error {
	s.Env = append(s.Env, pair)
	return nil
}

func (s *requestFlags) setIsolation(text string) error {
	s.isolation = workspace.Isolation(text)
	if !slices.Contains([]workspace.Isolation{workspace.Auto, workspace.Strict, workspace.Off}, s.isolation) {
		return errors.New("want auto, strict or off")
	}
	return nil
}

func (s *requestFlags) request(targets, testArgs []string) (pipeline.Request, error) {
	s.Targets, s.Args = targets, testArgs
	if s.Jobs < 0 || s.Retries < 0 {
		return s.Request, event.Errorf(event.UsageInvalid, "--jobs and --retries cannot be negative")
	}
	for _, pair := range s.Env {
		if name, _, _ := strings.Cut(pair, "="); name == "" {
			return s.Request, event.Errorf(event.UsageInvalid, "--env needs a variable's name").WithHelp("use --env NAME or --env NAME=VALUE")
		}
	}
	return s.Request, nil
}

// rerunFlags returns the flags that a failure needs to happen again. A secret
// is passed by its name alone.
func (s *requestFlags) rerunFlags() []string {
	var words []string
	for _, flag := range s.Flags {
		switch flag.Name {
		case "run", "skip", "failfast", "p", "coverprofile", "gocoverdir":
		case "count":
			if flag.Value != "1" {
				words = append(words, "-count="+flag.Value)
			}
		default:
			word := "-" + flag.Name + "=" + flag.Value
			if slices.ContainsFunc(gocmd.FlagSpecs, func(spec gocmd.FlagSpec) bool { return spec.Name == flag.Name && spec.Value == "" }) {
				word = strings.TrimSuffix(word, "=true") // A boolean flag that is on can do without.
			}
			words = append(words, word)
		}
	}
	for _, pair := range s.Env {
		if name, value, _ := strings.Cut(pair, "="); secret.In(name, value) {
			pair = name
		}
		words = append(words, "--env", pair)
	}
	if s.Tool != "" {
		words = append(words, "--tool", s.Tool)
	}
	if s.isolation != workspace.Auto {
		words = append(words, "--sandbox", string(s.isolation))
	}
	if len(s.Args) > 0 {
		words = append(append(words, "--"), s.Args...)
	}
	return words
}

// bindRemote adds the --remote flags. Their values are checked later: pflag's
// error would repeat a header's.
func bindRemote(flags *pflag.FlagSet, overrides *[]config.Override) {
	for _, flag := range config.RemoteFlags() {
		add := func(value string) error {
			*overrides = append(*overrides, config.Override{Name: flag.Name, Value: value})
			return nil
		}
		if flag.Boolean {
			flags.BoolFunc("remote-"+flag.Name, flag.Usage, add)
		} else {
			flags.Func("remote-"+flag.Name, flag.Usage, add)
		}
	}
}
