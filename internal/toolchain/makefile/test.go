package makefile

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// testScript corrects times in the sandbox's copy of the workspace.
const testScript = `if [ -s "$0/backdated" ]; then
	touch "$0/now" && xargs -0 touch -c -r "$0/now" -- <"$0/backdated" || exit
fi
if [ -s "$0/compiled" ]; then
	xargs -0 touch -c -d 1970-01-02T00:00:00Z -- <"$0/compiled" || exit
fi
makefile=$1
shift
export ASSAY_RAN="$0/` + ranFile + `"
exec make -f "$0/prelude.mk" -f "$makefile" "$@"`

// ranFile says whether make started a recipe's command.
const ranFile = "ran"

// prelude takes itself off the list of makefiles, and declares the target phony, or
// a folder named test would make it up to date. --eval would do so in sub-makes too,
// and the make 3.81 of macOS lacks it. An exported variable is expanded for each
// recipe that starts, whatever make prints. The note is reset when make restarts.
const prelude = `MAKEFILE_LIST :=
.PHONY: TARGET
assay_note = $(if $(filter 3.%,$(MAKE_VERSION)),$(shell echo $1 >"$$ASSAY_RAN"),$(file >$(value ASSAY_RAN),$1))
unexport assay_note
$(call assay_note,no)
export ASSAY_RECIPE = $(if $@,$(call assay_note,yes))
`

func units(_ context.Context, _ toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	base, err := command(p, "make")
	if err != nil {
		return nil, err
	}
	name := detectMake(p).File
	if name == "" || p.Suite.Script+p.Suite.Within != "" {
		return nil, nil
	}
	s, file := findSuspects(p.Dir), filepath.Join(p.Dir, name)
	rules := readRules(file)
	target := rules.testTarget()
	base.SeesTimes, base.Wanted, base.Given = true, []string{ranFile}, map[string][]byte{
		"prelude.mk": []byte(strings.Replace(prelude, "TARGET", target, 1)),
		"compiled":   []byte(strings.Join(s.compiled, "\x00")), "backdated": []byte(strings.Join(s.backdated, "\x00")),
	}
	test := toolchain.Test{Name: target, File: file, Line: max(rules[target].line, 1)}
	return []toolchain.Unit{{
		File: file, Listed: true, Tests: []toolchain.Test{test},
		Command: func(_ string, args []string) toolchain.Command {
			c := base
			c.Args = slices.Concat([]string{"/bin/sh", "-c", testScript, toolchain.Folder, name}, p.Suite.Args, args, []string{target})
			return c
		},
		Read: func(_ string, outcome toolchain.Outcome) ([]toolchain.Result, bool) {
			return []toolchain.Result{readTest(p, test, outcome)}, outcome.ExitCode >= 0
		},
	}}, nil
}

func readTest(p toolchain.Project, test toolchain.Test, outcome toolchain.Outcome) toolchain.Result {
	r := toolchain.Result{
		Verdict: event.Verdict{Name: test.Name, Status: event.Passed, DurationMS: outcome.Duration.Milliseconds()},
		File:    test.File, Line: test.Line, Output: string(outcome.Output),
	}
	f := &event.Failure{Code: event.AssertionFailed, Message: "make " + test.Name + " ended with status " + strconv.Itoa(outcome.ExitCode), File: test.File, Line: test.Line}
	switch {
	case outcome.ExitCode != 0:
		if found := errorsIn(p.Dir, r.Output); found != nil {
			f.Message, f.File, f.Line = found[0].Message, found[0].File, found[0].Line
		}
	case !strings.HasPrefix(string(outcome.Files[ranFile]), "yes"):
		f.Code, f.Message = event.NoTests, "make "+test.Name+" ran no command"
	default:
		return r
	}
	r.Verdict.Status, r.Verdict.Failure = event.Failed, f
	return r
}

// errorsIn finds the errors of compilers, of assert and of CMake in files that
// exist, or else the recipe that failed.
func errorsIn(dir, output string) []event.Diagnostic {
	var (
		placed   = regexp.MustCompile(`^(?:\S+: )??([^:]+):(\d+):(?:(\d+):)? (?:(?:fatal )?error: (.*)|(.*Assertion .*)|\*\*\* (.*))$`)
		recipe   = regexp.MustCompile(`^\S*make(?:\[\d+\])?: \*\*\* \[(.+?):(\d+): (.*)\] (.*)$`)
		cmake    = regexp.MustCompile(`^CMake Error at (.+?):(\d+)`)
		entering = regexp.MustCompile("^\\S*make(?:\\[\\d+\\])?: (Entering|Leaving) directory ['`](.*)'$")

		dirs           = []string{dir}
		found, recipes []event.Diagnostic
	)
	add := func(list *[]event.Diagnostic, file, line, column, message string) {
		d := event.Errorf(event.BuildFailed, "%s", message)
		d.File = workspace.Path(dirs[len(dirs)-1], file)
		d.Line, d.Column = adapter.Number(line), adapter.Number(column)
		if adapter.Exists(d.File) {
			*list = append(*list, d)
		}
	}
	lines := strings.Split(strings.ReplaceAll(output, "\r\n", "\n")+"\n", "\n")
	for i, line := range lines {
		if m := entering.FindStringSubmatch(line); m != nil && m[1] == "Entering" {
			dirs = append(dirs, m[2])
		} else if m != nil {
			dirs = dirs[:max(len(dirs)-1, 1)]
		} else if m := recipe.FindStringSubmatch(line); m != nil {
			add(&recipes, m[1], m[2], "", "the recipe for "+m[3]+" failed: "+m[4])
		} else if m := placed.FindStringSubmatch(line); m != nil {
			add(&found, m[1], m[2], m[3], cmp.Or(m[4], m[5], m[6]))
		} else if m := cmake.FindStringSubmatch(line); m != nil {
			add(&found, m[1], m[2], "", strings.TrimSpace(lines[i+1]))
		}
	}
	if found == nil {
		return recipes
	}
	return found
}
