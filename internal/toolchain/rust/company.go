package rust

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/sandbox"
)

// company runs some tests of one binary, or a crate's doc tests, in one process as cargo does.
func company(l launch, prefix string, tests []toolchain.Test) *toolchain.Company {
	return &toolchain.Company{
		Join: func(members []toolchain.Member, _ bool) toolchain.Command {
			c := members[0].Command
			own := len(l.args) + len(selection(l.kind, strings.TrimPrefix(members[0].Name, prefix), tests, nil))
			// The harness must hold each test's output back, or the verdicts' lines would be torn.
			words := []string{"RUST_TEST_NOCAPTURE=0"}
			if words = append(words, l.args...); l.kind == harness && len(members) < len(tests) {
				words = append(words, "--exact")
				for _, m := range members {
					words = append(words, strings.TrimPrefix(m.Name, prefix))
				}
			}
			c.Args = slices.Concat([]string{"/usr/bin/env"}, words, c.Args[own:])
			c.Readable, c.Spawned = append(slices.Clip(c.Readable), toolchain.Installation(l.args[0])...), startsOthers
			return c
		},
		Split: func(members []toolchain.Member, _ bool, outcome toolchain.Outcome) (parts []toolchain.Outcome) {
			alone := outputsAlone(string(outcome.Output))
			for _, m := range members {
				part := outcome
				if text, ok := alone[strings.TrimPrefix(m.Name, prefix)]; ok {
					part.Output = []byte(text)
				} else {
					// Without a summary, it counts as not having ended.
					part.Output = patterns().summary.ReplaceAll(outcome.Output, nil)
				}
				parts = append(parts, part)
			}
			return parts
		},
	}
}

// startsOthers passes over env, which starts the binary.
func startsOthers(outcome sandbox.Outcome) bool { return len(outcome.Programs) > 2 }

var verdictLine = adapter.Pattern(`(?m)^test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. (ok|FAILED|ignored).*$`)

// outputsAlone gives, by name, what the harness would have printed for each test by itself.
func outputsAlone(text string) map[string]string {
	counts := map[string]string{"ok": "ok. 1 passed; 0 failed; 0 ignored", "FAILED": "FAILED. 0 passed; 1 failed; 0 ignored", "ignored": "ok. 0 passed; 0 failed; 1 ignored"}
	outputs, failed := map[string]string{}, map[string]bool{}
	for _, match := range verdictLine().FindAllStringSubmatch(text, -1) {
		// A child of a test may print a verdict of the same name.
		if name := match[1]; !failed[name] {
			var printed string
			if failed[name] = match[2] == "FAILED"; failed[name] {
				_, printed, _ = strings.Cut(text, "\n---- "+name+" stdout ----\n")
				printed, _, _ = strings.Cut(printed, "\n---- ")
				printed, _, _ = strings.Cut(printed, "\nfailures:\n")
			}
			outputs[name] = match[0] + "\n" + printed + "\ntest result: " + counts[match[2]] + "; 0 measured; 0 filtered out\n"
		}
	}
	return outputs
}
