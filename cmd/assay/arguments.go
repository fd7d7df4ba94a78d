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
		// What follows is another program's command line.
		if i == 0 && arg == runnerName {
			return args[:1], args[1:]
		} else if arg == "--" && slices.Contains(own, "exec") && !slices.ContainsFunc(own, takesTests) {
			return own, args[i+1:]
		}
		if arg == "--" || arg == "-args" || arg == "--args" {
			own, rest := withTestingFlags(root, own, args[i+1:])
			return own, append(forTests, rest...)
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
		joined := strings.Trim(name, "0123456789") == "j" || name[0] == 'C'
		if flag == nil && !joined && isTestsOwn(arg, name) && slices.ContainsFunc(own, takesTests) {
			// As under go test, the next word is its value. A package's path is not, though.
			if forTests = append(forTests, arg); !hasValue && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") && !looksLikePackages(args[i+1], own) {
				i++
				forTests = append(forTests, args[i])
			}
			continue
		}
		if flag != nil || len(name) > 1 && !joined {
			if arg = "--" + name; hasValue {
				arg += "=" + value
			}
		}
		if own = append(own, arg); flag != nil && flag.NoOptDefVal == "" && !hasValue && i+1 < len(args) {
			i++
			own = append(own, args[i])
		}
	}
	return own, forTests
}

func takesTests(command string) bool {
	return slices.Contains([]string{"test", "list", "why", "show", "audit", "debug", "flakes"}, command)
}

// isTestsOwn reports whether a flag that assay does not know is left to the tests, as go test leaves it.
// Two dashes are assay's own style, so a slip there is still an error.
func isTestsOwn(arg, name string) bool {
	return !strings.HasPrefix(arg, "--") && !strings.HasPrefix(arg, "-test.") && !slices.Contains([]string{"h", "help", "version"}, name)
}

// looksLikePackages reports whether a word is a pattern, or the first path among some arguments.
func looksLikePackages(word string, before []string) bool {
	isPath := func(word string) bool {
		return word == "." || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../")
	}
	return strings.HasSuffix(word, "/...") || isPath(word) && !slices.ContainsFunc(before, isPath)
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
		if i+1 < len(rest) && slices.ContainsFunc(slices.Concat(gocmd.FlagSpecs, gocmd.HandedFlags), func(spec gocmd.FlagSpec) bool { return spec.Name == name && spec.Value != "" }) {
			i++
			moved = append(moved, rest[i])
		}
	}
	moved, _ = normalise(root, moved)
	return append(own, moved...), forTests
}

// usageError words a command line that cobra refused.
func usageError(cmd *cobra.Command, err error) event.Diagnostic {
	d := event.Errorf(event.UsageInvalid, "%s", strings.TrimSpace(err.Error())).WithHelp("see `" + cmd.CommandPath() + " --help`")
	unknown, ok := err.(*pflag.NotExistError) //nolint:errorlint // cobra does not wrap it.
	if !ok || cmd.Name() != "test" {
		return d
	}
	name := unknown.GetSpecifiedName()

	return event.Errorf(event.UsageInvalid, "unknown flag -%s", name).
		WithHelp("see `assay test --help`; a flag that your tests define goes after --, as in `assay test -- -" + name + "`")
}
