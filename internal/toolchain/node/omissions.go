package node

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// testScript is the script that `npm test` runs.
const testScript = "test"

// step is a simple command of a script that starts no other script of its package.
type step struct {
	words []word
	// within lists the scripts that lead to it.
	within []string
}

func (s step) String() string { return strings.Join(call{args: s.words}.literal(), " ") }

// steps lists those that `npm run script` would run.
func (m manifest) steps(script string, within ...string) (all []step) {
	if slices.Contains(within, script) {
		return nil
	}
	within = append(slices.Clip(within), script)
	for _, words := range split(strings.Join([]string{m.Scripts["pre"+script], m.Scripts[script], m.Scripts["post"+script]}, "\n")) {
		if _, words = leadingVariables(words); len(words) == 0 || slices.Contains(inert, words[0].text) {
			continue
		}
		starts := slices.Contains(starters, words[0].text)
		if starts && slices.ContainsFunc(words, func(w word) bool { return w.among(elsewhere) }) {
			continue // Those packages answer for themselves.
		}
		var inner []string
		for _, w := range words[1:] {
			if starts && m.Scripts[w.text] != "" && !slices.Contains(within, w.text) {
				inner = append(inner, w.text)
			}
		}
		for _, name := range inner {
			all = append(all, m.steps(name, within...)...)
		}
		if inner == nil {
			all = append(all, step{words, within})
		}
	}
	return all
}

// inert commands check nothing. The last three only start the scripts of other packages.
var inert = strings.Fields("echo exit true : cd rm rimraf mkdir turbo lerna nx")

func omissions(p toolchain.Project, running []string) (found []toolchain.Omission) {
	m := readManifest(p.Dir)
	omit := func(file, what string, run ...string) {
		found = append(found, toolchain.Omission{What: what, File: filepath.Join(p.Dir, file), Run: run})
	}
	test, steps := []string{cmp.Or(managerOf(p), "npm"), "run", testScript}, m.steps(testScript)
	for _, r := range runners() {
		at := slices.IndexFunc(steps, func(s step) bool { return r.startedBy(s.words) })
		switch file := r.configuration(p.Dir, m); {
		case !slices.Contains(running, r.name) && at < 0 && file != "" && !r.servesSuite(p, m):
			omit(file, "this project also configures "+r.name+", whose tests did not run", strings.Fields(r.cmd)...)
		case !slices.Contains(running, r.name):
		case at >= 0 && hasThreshold(p.Dir, file, steps[at].String()):
			omit(file, "the coverage threshold was not checked", test...)
			fallthrough
		case at >= 0:
			steps = slices.Delete(steps, at, at+1)
		case hasThreshold(p.Dir, file, ""):
			omit(file, "the coverage threshold was not checked", strings.Fields(r.cmd)...)
		}
	}
	var left []string
	for _, s := range steps {
		bySuite := slices.ContainsFunc(p.Suites, func(suite toolchain.Invocation) bool { return slices.Contains(s.within, suite.Script) })
		if !bySuite || !slices.ContainsFunc(runners(), func(r runner) bool { return r.startedBy(s.words) }) {
			left = append(left, "`"+s.String()+"`")
		}
	}
	if left != nil {
		omit(manifestFile, "the test script runs "+event.Some(left)+", which assay did not", test...)
	}
	return found
}

func (r runner) servesSuite(p toolchain.Project, m manifest) bool {
	return slices.ContainsFunc(p.Suites, func(suite toolchain.Invocation) bool {
		_, ok := m.findCall(r.name, suite.Script)
		return ok
	})
}

var (
	thresholdFlag = adapter.Pattern(`--check-coverage|--100\b|--coverageThreshold|--coverage\.thresholds|--test-coverage-(lines|branches|functions)`)
	thresholdKey  = adapter.Pattern(`\b(coverageThreshold|thresholds|check-coverage|checkCoverage)["']?\s*[:=]`)
	coverageFlag  = adapter.Pattern(`--coverage\b|--collectCoverage\b|^(npx )?(c8|nyc)\b`)
	coverageKey   = adapter.Pattern(`\b(collectCoverage|enabled|coverage)["']?\s*[:=]\s*true`)
)

// hasThreshold reports whether a runner's command fails for want of coverage.
func hasThreshold(dir, configuration, command string) bool {
	var settings string
	for _, file := range []string{configuration, manifestFile, first(dir, "vite.config.*"), first(dir, ".nycrc*", ".c8rc*", "nyc.config.*"), "bunfig.toml"} {
		settings += adapter.Text(dir, file)
	}
	on := coverageFlag().MatchString(command) || coverageKey().MatchString(settings) && !strings.Contains(command, "--no-coverage")
	return thresholdFlag().MatchString(command) || on && thresholdKey().MatchString(settings)
}
