package python

import (
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

var (
	coverageOn      = adapter.Pattern(`(?m)^[^#\n]*--cov\b`)
	thresholdFlag   = adapter.Pattern(`(?m)^[^#\n]*--cov-fail-under[= "',]+0*[1-9]`)
	thresholdOption = adapter.Pattern(`(?m)^\s*fail_under\s*[=:]\s*0*[1-9]`)
	// otherRunner matches a dependency on a runner whose tests pytest does not find.
	otherRunner = adapter.Pattern(`(?m)^(?:\s*|[^#\n]*["'])(behave|robotframework|ward)\s*(?:$|["'\[<>=~!;#])`)
)

func omissions(p toolchain.Project, running []string) (found []toolchain.Omission) {
	if file := threshold(p.Dir); file != "" && slices.Contains(running, "pytest") {
		found = append(found, toolchain.Omission{
			What: "the coverage threshold was not checked", File: filepath.Join(p.Dir, file), Run: []string{"python3", "-m", "pytest"},
		})
	}
	commands := map[string][]string{"behave": {"behave"}, "robotframework": {"robot", "."}, "ward": {"ward"}}
	for _, file := range []string{"pyproject.toml", "requirements.txt", "requirements-dev.txt"} {
		if match := otherRunner().FindStringSubmatch(adapter.Text(p.Dir, file)); match != nil {
			return append(found, toolchain.Omission{
				What: "assay cannot drive " + match[1] + ", so its tests did not run", File: filepath.Join(p.Dir, file), Run: commands[match[1]],
			})
		}
	}
	return found
}

// threshold names the file that makes a plain pytest fail for want of coverage, or is "".
func threshold(dir string) string {
	at := slices.IndexFunc(pytestSigns, func(s sign) bool { return s.in(dir) })
	if at < 0 {
		return ""
	}
	settings := adapter.Text(dir, pytestSigns[at].file)
	if thresholdFlag().MatchString(settings) {
		return pytestSigns[at].file
	}
	for _, file := range []string{".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml"} {
		if coverageOn().MatchString(settings) && thresholdOption().MatchString(adapter.Text(dir, file)) {
			return file
		}
	}
	return ""
}
