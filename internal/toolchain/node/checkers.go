package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

const tsconfig = "tsconfig.json"

func detectESLint(p toolchain.Project) toolchain.Clue {
	if file := first(p.Dir, "eslint.config.*", ".eslintrc", ".eslintrc.*"); file != "" {
		return configured(file)
	}
	if readManifest(p.Dir).fields["eslintConfig"] != nil {
		return configured(manifestFile)
	}
	return toolchain.Clue{}
}

func check(ctx context.Context, steps toolchain.Steps, name string, c toolchain.Command, read adapter.Reader) ([]event.Diagnostic, error) {
	outcome, err := steps.Run(ctx, toolchain.Step{Name: name, Command: c, Sound: read.Sound})
	if err != nil {
		return nil, err
	}
	return read.Findings(name, outcome)
}

func checkESLint(ctx context.Context, steps toolchain.Steps, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	script, scripted := readManifest(p.Dir).findCall("eslint", "lint")
	if script.dynamic {
		script, scripted = call{}, false
	}
	// The script's own paths may not cover the one that was asked for.
	if !scripted || path != p.Dir {
		script.args = slices.Concat([]word{{text: "--no-error-on-unmatched-pattern"}}, script.args, []word{{text: path}})
	}
	script = script.without("--fix --cache", "-f --format -o --output-file --cache-location --cache-strategy --fix-type")
	c, dir, err := toolCommand(p, "eslint", "eslint", script)
	if err != nil {
		return nil, err
	}
	// Without --cache, eslint removes the file at the cache's location.
	c.Args = slices.Concat(c.Args, []string{
		filepath.Join(dir, "bin", "eslint.js"), "--format", "json", "--output-file", adapter.ReportPath, "--cache-location", toolchain.Folder + "/cache",
	}, script.expanded(p.Dir))
	return check(ctx, steps, "eslint", c, readESLint)
}

func readESLint(outcome toolchain.Outcome) (found []event.Diagnostic, ok bool) {
	const isError = 2
	var files []struct {
		FilePath string
		Messages []struct {
			RuleID, Message        string
			Severity, Line, Column int
		}
	}
	if outcome.ExitCode != 0 && outcome.ExitCode != 1 || json.Unmarshal(outcome.Files[adapter.ReportFile], &files) != nil {
		return nil, false
	}
	explained := outcome.ExitCode == 0
	for _, file := range files {
		for _, m := range file.Messages {
			if m.RuleID == "" && strings.HasPrefix(m.Message, "File ignored") {
				continue
			}
			d := event.Diagnostic{
				Code: event.Finding, Severity: event.Warning, Tool: "eslint", Rule: m.RuleID, Message: m.Message, File: file.FilePath, Line: m.Line, Column: m.Column,
			}
			if m.Severity == isError {
				d.Severity, explained = event.Error, true
			}
			found = append(found, d)
		}
	}
	if !explained {
		// --max-warnings has made errors of them.
		for i := range found {
			found[i].Severity = event.Error
		}
	}
	return found, explained || found != nil
}

var references = regexp.MustCompile(`"references"\s*:\s*\[\s*[^\s\]]`)

func checkTSC(ctx context.Context, steps toolchain.Steps, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	c, dir, err := toolCommand(p, "typescript", "tsc", call{})
	if err != nil {
		return nil, err
	}
	// A record of an earlier build must not stand in for the sources.
	args := []string{"--project", tsconfig, "--noEmit", "--incremental", "--tsBuildInfoFile", toolchain.Folder + "/tsbuildinfo"}
	text, err := os.ReadFile(filepath.Join(p.Dir, tsconfig))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	} else if references.Match(text) {
		// Only a build checks the projects that it refers to.
		args = []string{"--build", tsconfig, "--force"}
	}
	// A file keeps all of a long list, where the output would lose its middle.
	c.Args = slices.Concat([]string{"sh", "-c", `exec "$@" >"$0"`, adapter.ReportPath}, c.Args, []string{filepath.Join(dir, "bin", "tsc")}, args, []string{"--pretty", "false", "--listFiles"})
	return check(ctx, steps, "tsc", c, func(o toolchain.Outcome) ([]event.Diagnostic, bool) {
		found, ok := readTSC(p.Dir, o)
		for i, d := range found {
			// A build may skip the projects that depend on one with any error.
			found[i].Blocking = d.Severity == event.Error && (args[0] == "--build" || !isTypeError(d))
		}
		if typeScript.MatchString(path) && !slices.Contains(strings.Split(string(o.Files[adapter.ReportFile]), "\n"), path) {
			found = append(found, event.Warnf(event.NotChecked, "tsc did not check this file").At(path, 0).WithHelp("add it to include in "+tsconfig))
		}
		return found, ok
	})
}

var (
	typeScript = regexp.MustCompile(`\.[cm]?tsx?$`)
	// typeRules are the ranges of tsc's checker, and earlyRules those in them that it reports before.
	typeRules  = regexp.MustCompile(`^TS(2[3-7]\d\d|4[01]\d\d|6133|619[268]|70\d\d|1804[6-9])$`)
	earlyRules = strings.Fields("TS2318 TS2427 TS2457 TS2458 TS2468 TS2657 TS2688 TS2754")
)

// isTypeError reports whether tsc is sure to have gone on after an error. It
// checks no types after one in the syntax, the options or the global types.
func isTypeError(d event.Diagnostic) bool {
	return d.Line > 0 && filepath.Ext(d.File) != ".json" && typeRules.MatchString(d.Rule) && !slices.Contains(earlyRules, d.Rule)
}

var tscLine = regexp.MustCompile(`^(?:(\S.*?)\((\d+),(\d+)\): )?(error|warning) (TS\d+): (.*)$`)

// readTSC reads tsc's text, since it has no other format.
func readTSC(dir string, outcome toolchain.Outcome) (found []event.Diagnostic, ok bool) {
	failed := false
	for line := range strings.Lines(string(outcome.Files[adapter.ReportFile])) {
		line = strings.TrimRight(line, "\r\n")
		match := tscLine.FindStringSubmatch(line)
		if match == nil {
			if strings.HasPrefix(line, " ") && found != nil {
				found[len(found)-1].Message += "\n" + line
			}
			continue
		}
		d := event.Diagnostic{Code: event.Finding, Severity: event.Severity(match[4]), Tool: "tsc", Rule: match[5], Message: match[6]}
		d.File = workspace.Path(dir, cmp.Or(match[1], tsconfig))
		d.Line, d.Column = adapter.Number(match[2]), adapter.Number(match[3]) // They are 0 for a problem of the whole project.
		found, failed = append(found, d), failed || d.Severity == event.Error
	}
	// A crash of node also ends with 1, but says why on standard error.
	return found, outcome.ExitCode == 0 || failed && outcome.ExitCode > 0 && !strings.Contains(string(outcome.Output), "    at ")
}
