package makefile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// testTargets are the usual names of the target that runs the tests, the likelier first.
var testTargets = []string{"test", "check"}

// rule is what a makefile's own text says of one target.
type rule struct {
	// line is that of its first mention.
	line          int
	needs, recipe []string
}

type rules map[string]rule

func readRules(makefile string) rules {
	found, number, continued := rules{}, 0, false
	var current []string
	for line := range strings.Lines(adapter.Text(makefile)) {
		number++
		targets, rest, isRule := strings.Cut(line, ":")
		rest = strings.TrimLeft(rest, ":")
		var needs, recipe string
		switch {
		case line[0] == '\t':
			recipe = line
		case isRule && !strings.ContainsAny(targets, "#=") && !strings.HasPrefix(rest, "="):
			current = strings.Fields(targets)
			needs, recipe, _ = strings.Cut(rest, ";")
			needs, _, _ = strings.Cut(needs, "#")
		default:
			continued = false
			continue
		}
		recipe = strings.TrimSpace(recipe)
		for _, target := range current {
			r := found[target]
			if r.line == 0 {
				r.line = number
			}
			if r.needs = append(r.needs, strings.Fields(needs)...); continued && len(r.recipe) > 0 {
				r.recipe[len(r.recipe)-1] += " " + recipe
			} else if recipe != "" {
				r.recipe = append(r.recipe, recipe)
			}
			found[target] = r
		}
		continued = strings.HasSuffix(recipe, `\`)
	}
	return found
}

// testTarget is the one that assay makes. An included file may hold a rule for test.
func (r rules) testTarget() string {
	return testTargets[max(slices.IndexFunc(testTargets, func(target string) bool { return r[target].line > 0 }), 0)]
}

// reached lists a target and those that it needs or makes in a recipe.
func (r rules) reached(target string) []string {
	all := []string{target}
	for i := 0; i < len(all); i++ {
		next := slices.Clone(r[all[i]].needs)
		for _, command := range r[all[i]].recipe {
			if submake().MatchString(command) {
				next = append(next, strings.Fields(command)...)
			}
		}
		for _, name := range next {
			if r[name].line > 0 && !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
	}
	return all
}

var (
	submake = adapter.Pattern(`\$[({]MAKE[)}]|\bmake\b`)
	// knownRunner matches a command that starts a runner which assay drives itself.
	knownRunner = adapter.Pattern(`(?i)\b(go|cargo|npm|pnpm|yarn|bun|node)\w*[)}]? +(run +|--)?test\b|go_?test|ginkgo|nextest|pytest|unittest|\btox\b|\bnox\b|jest|vitest|mocha`)
	// chore matches a command that tests nothing.
	chore  = adapter.Pattern(`^[@+-]*\s*(#|echo\b|printf\b|mkdir\b|rm\b|touch\b|\$[({]MAKE[)}]\s+\w[\w-]*$)|(?i)lint|vet\b|fmt|format|ruff|mypy|flake8|black\b|clippy|staticcheck`)
	script = adapter.Pattern(`^[@+-]*\s*(\./|(ba)?sh |\S+\.(sh|py|pl)\b)|\bbats\b|\bprove\b`)
)

// omissions names the test targets that do more than start runners which assay drives.
func omissions(p toolchain.Project, running []string) (found []toolchain.Omission) {
	name := detectMake(p).File
	if name == "" {
		return nil
	}
	file := filepath.Join(p.Dir, name)
	r, covered := readRules(file), []string(nil)
	if slices.Contains(running, "make") {
		covered = r.reached(r.testTarget())
	}
	for _, target := range testTargets {
		var commands []string
		for _, reached := range r.reached(target) {
			if !slices.Contains(covered, reached) {
				covered, commands = append(covered, reached), append(commands, r[reached].recipe...)
			}
		}
		wraps := slices.ContainsFunc(commands, knownRunner().MatchString)
		if slices.ContainsFunc(commands, func(command string) bool {
			return !knownRunner().MatchString(command) && !chore().MatchString(command) && (!wraps || script().MatchString(command))
		}) {
			found = append(found, toolchain.Omission{
				What: "`make " + target + "` runs commands of its own, which did not run", File: file, Line: r[target].line, Run: []string{"make", target},
			})
		}
	}
	return found
}
