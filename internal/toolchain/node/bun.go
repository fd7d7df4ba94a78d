package node

import (
	"cmp"
	"context"
	"encoding/xml"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

var bun = runner{
	name: "bun", cmd: "bun test", switches: "--watch --coverage -u --update-snapshots --dots",
	valued: "--reporter --reporter-outfile --coverage-reporter --coverage-dir",
}

var (
	bunValued   = strings.Fields("-t --test-name-pattern -r --preload --timeout --rerun-each --retry --seed --max-concurrency --env-file --conditions -d --define")
	bunTestName = adapter.Pattern(`[._](test|spec)\.[cm]?[jt]sx?$`)
)

// bunScript keeps a snapshot from being written in vain, and a focused test from hiding others.
const bunScript = `if [ "${ASSAY_WRITE-}" ]; then exec "$@" --update-snapshots; fi; CI=true exec "$@"`

func bunUnits(_ context.Context, steps toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	script, err := bun.invocation(p)
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath("bun")
	if err != nil {
		return nil, toolchain.Missing("bun", p, "Install it from https://bun.sh.")
	}
	if verb := slices.Index(script.args, word{text: verbs[bun.name]}); verb >= 0 {
		script.args = slices.Delete(script.args, verb, verb+1)
	}
	flags, filters := script.separate(bunValued)
	base := command(p)
	base.Env, base.Wanted, base.Readable = slices.Concat(base.Env, script.env), []string{adapter.ReportFile}, append(base.Readable, toolchain.Installation(program)...)
	return bun.unitsOf(steps, p, bunFiles(p.Dir, filters.expanded(p.Dir)), readBun, &toolchain.Company{Shares: true, Join: joinBun, Split: splitBun}, func(file, _ string, args []string) toolchain.Command {
		c := base
		c.Args = slices.Concat([]string{"/bin/sh", "-c", bunScript, "sh", program, "test", "--reporter=junit", "--reporter-outfile=" + adapter.ReportPath},
			flags.literal(), args, []string{file})
		return c
	}), nil
}

func joinBun(members []toolchain.Member, _ bool) toolchain.Command {
	c := members[0].Command
	for _, m := range members[1:] {
		c.Args = append(slices.Clip(c.Args), m.File)
	}
	return c
}

func splitBun(members []toolchain.Member, _ bool, outcome toolchain.Outcome) []toolchain.Outcome {
	return slices.Repeat([]toolchain.Outcome{outcome}, len(members))
}

// bunFiles follows bun, to which a filter is a part of a path unless it is spelt as a file's.
func bunFiles(dir string, filters []string) (files []string) {
	var settings struct{ Test struct{ Root string } }
	_ = toml.Unmarshal([]byte(adapter.Text(dir, "bunfig.toml")), &settings) // bun says what is wrong with it.
	for _, file := range ownFiles(filepath.Join(dir, settings.Test.Root), func(string) bool { return false }) {
		name := "./" + workspace.Name(dir, file)
		if slices.Contains(filters, name) || bunTestName().MatchString(file) &&
			(filters == nil || slices.ContainsFunc(filters, func(filter string) bool { return strings.Contains(name, filter) })) {
			files = append(files, file)
		}
	}
	return files
}

// bunSuite is a file, or a describe block, in bun's JUnit report.
type bunSuite struct {
	Name   string     `xml:"name,attr"`
	Suites []bunSuite `xml:"testsuite"`
	Cases  []struct {
		Name    string  `xml:"name,attr"`
		Line    int     `xml:"line,attr"`
		Time    float64 `xml:"time,attr"`
		Failure *struct {
			Type    string `xml:"type,attr"`
			Message string `xml:"message,attr"`
		} `xml:"failure"`
		Skipped *struct{} `xml:"skipped"`
	} `xml:"testcase"`
}

func readBun(p toolchain.Project, file string, outcome toolchain.Outcome) (results []toolchain.Result, complete bool) {
	var all bunSuite
	if xml.Unmarshal(outcome.Files[adapter.ReportFile], &all) != nil {
		return nil, outcome.ExitCode == 0 && strings.Contains(string(outcome.Output), "Ran 0 tests")
	}
	var visit func(s bunSuite, prefix string)
	visit = func(s bunSuite, prefix string) {
		for _, t := range s.Cases {
			r := toolchain.Result{Line: t.Line, Verdict: event.Verdict{Name: prefix + t.Name, Status: event.Passed, DurationMS: int64(t.Time * 1000)}}
			if t.Skipped != nil {
				r.Verdict.Status = event.Skipped
			} else if t.Failure != nil {
				r.Output = bunAccount(string(outcome.Output), r.Verdict.Name)
				_, message, _ := strings.Cut(r.Output, "\nerror: ")
				message, _, _ = strings.Cut(message, "      at ")
				f := failure{Message: cmp.Or(message, t.Failure.Message, t.Failure.Type), Stack: r.Output}
				if t.Failure.Type == "TimeoutError" {
					f.Kind = "timeout"
				}
				r.Verdict.Status, r.Verdict.Failure = event.Failed, f.word(p.Root, file, t.Line)
			}
			results = append(results, r)
		}
		for _, inner := range s.Suites {
			visit(inner, prefix+inner.Name+" > ")
		}
	}
	for _, s := range all.Suites {
		if workspace.Path(p.Dir, s.Name) == file {
			visit(s, "")
		}
	}
	// The report leaves out an error outside any test.
	return results, !strings.Contains(string(outcome.Output), "# Unhandled error") && (outcome.ExitCode == 0 || len(results) > 0)
}

// bunAccount returns what bun printed between the previous test's verdict and that of one which failed.
func bunAccount(output, name string) string {
	before, _, _ := strings.Cut(output, "\n(fail) "+name)
	return before[max(strings.LastIndex(before, "\n(fail) "), strings.LastIndex(before, "\n(pass) "), 0):]
}
