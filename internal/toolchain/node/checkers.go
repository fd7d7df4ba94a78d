package node

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

const tsconfig = "tsconfig.json"

func detectESLint(p toolchain.Project) toolchain.Evidence {
	if file := first(p.Dir, "eslint.config.*", ".eslintrc", ".eslintrc.*"); file != "" {
		return configured(file)
	}
	if readManifest(p.Dir).fields["eslintConfig"] != nil {
		return configured(manifestFile)
	}
	return toolchain.Evidence{}
}

func detectTSC(p toolchain.Project) toolchain.Evidence {
	if exists(p.Dir, tsconfig) {
		return configured(tsconfig)
	}
	return toolchain.Evidence{}
}

// check runs a checker. An outcome that can be read is a verdict, and is stored.
func check(ctx context.Context, host toolchain.Host, name string, c toolchain.Command, read func(toolchain.Outcome) ([]event.Diagnostic, bool)) ([]event.Diagnostic, error) {
	outcome, err := host.Run(ctx, toolchain.Step{Name: name, Command: c, Sound: func(o toolchain.Outcome) bool {
		_, ok := read(o)
		return ok
	}})
	if err != nil {
		return nil, err
	}
	found, ok := read(outcome)
	if !ok {
		outcome.Output = slices.Concat(outcome.Files[reportFile], outcome.Output)
		return nil, toolchain.Broken(event.ToolchainBroken, name, outcome)
	}
	return found, nil
}

func checkESLint(ctx context.Context, host toolchain.Host, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	script, scripted := readManifest(p.Dir).findCall("eslint", "lint")
	if !scripted || script.dynamic {
		script = call{args: []word{{text: "--no-error-on-unmatched-pattern"}, {text: path}}}
	}
	script = script.without("--fix --cache", "-f --format -o --output-file --cache-location --cache-strategy --fix-type")
	c, dir, err := toolCommand(p, "eslint", "eslint", script)
	if err != nil {
		return nil, err
	}
	// Without --cache, eslint removes the file at the cache's location.
	c.Args = slices.Concat(c.Args, []string{
		filepath.Join(dir, "bin", "eslint.js"), "--format", "json", "--output-file", reportPath, "--cache-location", toolchain.Folder + "/cache",
	}, script.expanded(p.Dir))
	return check(ctx, host, "eslint", c, readESLint)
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
	if outcome.ExitCode != 0 && outcome.ExitCode != 1 || json.Unmarshal(outcome.Files[reportFile], &files) != nil {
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

func checkTSC(ctx context.Context, host toolchain.Host, p toolchain.Project, _ string) ([]event.Diagnostic, error) {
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
	c.Args = slices.Concat([]string{"sh", "-c", `exec "$@" >"$0"`, reportPath}, c.Args, []string{filepath.Join(dir, "bin", "tsc")}, args, []string{"--pretty", "false"})
	return check(ctx, host, "tsc", c, func(o toolchain.Outcome) ([]event.Diagnostic, bool) { return readTSC(p.Dir, o) })
}

var tscLine = regexp.MustCompile(`^(?:(\S.*?)\((\d+),(\d+)\): )?(error|warning) (TS\d+): (.*)$`)

// readTSC reads tsc's text, since it has no other format.
func readTSC(dir string, outcome toolchain.Outcome) (found []event.Diagnostic, ok bool) {
	failed := false
	for line := range strings.Lines(string(outcome.Files[reportFile])) {
		line = strings.TrimRight(line, "\r\n")
		match := tscLine.FindStringSubmatch(line)
		if match == nil {
			if strings.HasPrefix(line, " ") && found != nil {
				found[len(found)-1].Message += "\n" + line
			}
			continue
		}
		d := event.Diagnostic{Code: event.Finding, Severity: event.Severity(match[4]), Tool: "tsc", Rule: match[5], Message: match[6], File: match[1]}
		if d.File == "" {
			d.File = tsconfig
		}
		if !filepath.IsAbs(d.File) {
			d.File = filepath.Join(dir, d.File)
		}
		d.Line, _ = strconv.Atoi(match[2]) // It is 0 for a problem of the whole project.
		d.Column, _ = strconv.Atoi(match[3])
		found, failed = append(found, d), failed || d.Severity == event.Error
	}
	// A crash of node also ends with 1, but says why on standard error.
	return found, outcome.ExitCode == 0 || failed && outcome.ExitCode > 0 && !strings.Contains(string(outcome.Output), "    at ")
}
