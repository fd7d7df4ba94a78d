package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// goJSONFlag is what -json, with one dash, becomes.
const goJSONFlag = "go-json"

// normalise rewrites a command line in the style of `go test` for pflag: long
// flags get their second dash, and the tests' own arguments are split off.
func normalise(root *cobra.Command, args []string) (own, forTests []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlagSet(root.PersistentFlags())
	for _, cmd := range root.Commands() {
		flags.AddFlagSet(cmd.Flags())
	}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" || arg == "-args" || arg == "--args" {
			return withTestingFlags(root, own, args[i+1:])
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasPrefix(arg, "-") || name == "" {
			own = append(own, arg)
			continue
		}
		if name = strings.TrimPrefix(name, "test."); name == "json" && !strings.HasPrefix(arg, "--") {
			name = goJSONFlag
		}
		flag := flags.Lookup(name)
		if flag == nil && len(name) == 1 {
			flag = flags.ShorthandLookup(name)
		}
		if flag != nil {
			name = flag.Name
		}
		// Only -j4 and -Cdir join a value to a shorthand.
		if joined := strings.Trim(name, "0123456789") == "j" || name[0] == 'C'; flag != nil || len(name) > 1 && !joined {
			if arg = "--" + name; hasValue {
				arg += "=" + value
			}
		}
		if own = append(own, arg); flag != nil && flag.NoOptDefVal == "" && !hasValue && i+1 < len(args) {
			i++
			own = append(own, args[i])
		}
	}
	return own, nil
}

// withTestingFlags takes package testing's flags out of the tests' arguments,
// where they would override assay's own.
func withTestingFlags(root *cobra.Command, own, rest []string) (_, forTests []string) {
	var moved []string
	for i := 0; i < len(rest); i++ {
		name, isTestings := strings.CutPrefix(strings.TrimLeft(rest[i], "-"), "test.")
		if !isTestings || rest[i][0] != '-' {
			forTests = append(forTests, rest[i])
			continue
		}
		moved = append(moved, rest[i])
		if i+1 < len(rest) && slices.ContainsFunc(gocmd.FlagSpecs, func(spec gocmd.FlagSpec) bool { return spec.Name == name && spec.Value != "" }) {
			i++
			moved = append(moved, rest[i])
		}
	}
	moved, _ = normalise(root, moved)
	return append(own, moved...), forTests
}

// goOnly are flags of `go test` for jobs that are not assay's.
var goOnly = strings.Fields(`bench benchmem benchtime fuzz fuzztime fuzzminimizetime list c o n x a work exec toolexec overlay
	cpuprofile memprofile blockprofile mutexprofile trace outputdir artifacts`)

// usageError words a command line that cobra refused.
func usageError(cmd *cobra.Command, err error) event.Diagnostic {
	d := event.Errorf(event.UsageInvalid, "%s", strings.TrimSpace(err.Error())).WithHelp("see `" + cmd.CommandPath() + " --help`")
	unknown, ok := err.(*pflag.NotExistError) //nolint:errorlint // cobra does not wrap it.
	if !ok || cmd.Name() != "test" {
		return d
	}
	name := unknown.GetSpecifiedName()
	if slices.Contains(goOnly, name) {
		return event.Errorf(event.UsageInvalid, "assay does not support -%s", name).WithHelp("use `go test` for that")
	}
	return event.Errorf(event.UsageInvalid, "unknown flag -%s", name).
		WithHelp("see `assay test --help`; a flag that your tests define goes after --, as in `assay test -- -" + name + "`")
}
