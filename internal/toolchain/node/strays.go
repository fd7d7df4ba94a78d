package node

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

var (
	testName = regexp.MustCompile(`\.(test|spec)\.[cm]?[jt]sx?$`)
	// notSources are the usual folders of products and samples.
	notSources = strings.Fields("__fixtures__ build coverage dist fixture fixtures out target testdata")
)

// warnOfStrays tells of test files that the runner does not collect, and of
// snapshots whose test file is gone.
func warnOfStrays(steps toolchain.Steps, p toolchain.Project, tool string, collected []string) {
	known := map[string]bool{}
	for _, file := range collected {
		known[file] = true
	}
	skip := func(dir string) bool {
		return slices.Contains(p.Nested, dir) || slices.Contains(notSources, filepath.Base(dir))
	}
	for _, file := range ownFiles(p.Dir, skip) {
		var d event.Diagnostic
		dir, name := filepath.Split(file)
		switch owner, snapshot := strings.CutSuffix(name, ".snap"); {
		case testName.MatchString(name) && !known[file]:
			d = event.Warnf(event.NotCollected, "%s is named like a test file, but %s does not collect it", name, tool).
				WithHelp("Include it in " + tool + "'s configuration, or rename it.")
		case snapshot && testName.MatchString(owner) && filepath.Base(dir) == "__snapshots__" && !exists(dir, "..", owner):
			d = event.Warnf(event.NotCollected, "%s holds the snapshots of a test file that is gone", name).WithHelp("Remove it.")
		default:
			continue
		}
		d.File = file
		steps.Warn(d)
	}
}
