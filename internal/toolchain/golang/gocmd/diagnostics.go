package gocmd

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

var positioned = adapter.Pattern(`^(?:vet: )?(.+?\.(?:go|mod|work|[sSch]|cc|cpp|hpp)):(\d+)(?::(\d+))?:?(?: (.*))?$`)

// Diagnostics reads what the go command printed while it ran in dir.
func (t *Toolchain) Diagnostics(dir, text string, code event.Code) []event.Diagnostic {
	var found []event.Diagnostic
	// open says that a line without a position continues the last diagnostic.
	open, heading, now := false, "", code
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		match := positioned().FindStringSubmatch(line)
		switch {
		case line == "", strings.HasPrefix(line, "go: downloading "), strings.HasPrefix(line, "go: errors parsing "):
		case strings.HasPrefix(line, "# ["):
			now = event.VetFailed
		case strings.HasPrefix(line, "# "):
			heading, _, _ = strings.Cut(line[2:], " [")
			open, now = false, code
		case match != nil && line[0] != '\t':
			d := event.Errorf(now, "%s", match[4])
			d.File = t.Name(Absolute(dir, match[1]))
			d.Line, d.Column = adapter.Number(match[2]), adapter.Number(match[3])
			found, open = append(found, d), true
		case open:
			found[len(found)-1].Message += "\n" + line
		case heading != "":
			found, open = append(found, event.Errorf(now, "%s: %s", heading, line)), true
		default:
			found, open = append(found, event.Errorf(now, "%s", strings.TrimPrefix(line, "go: "))), true
		}
	}
	return found
}

// ListError words the error of one listed package.
func (t *Toolchain) ListError(dir, importPath, position, text string) event.Diagnostic {
	if position != "" {
		text = position + ": " + text
	}
	d := event.Errorf(event.BuildFailed, "%s: %s", importPath, strings.TrimSpace(text))
	if found := t.Diagnostics(dir, text, event.BuildFailed); len(found) > 0 && found[0].File != "" {
		d = found[0]
	}
	return d
}

// Failure words a go command that failed as a whole, as a broken go.mod makes it.
func (t *Toolchain) Failure(ctx context.Context, dir, problems string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	found := t.Diagnostics(dir, problems, event.BuildFailed)
	if _, exited := err.(*exec.ExitError); !exited || len(found) == 0 { //nolint:errorlint // Cmd.Output does not wrap it.
		return event.Errorf(event.ToolchainBroken, "the go command failed in %s: %v", dir, err).
			WithHelp("check that `go env` and `go list ./...` work there")
	}
	if found[0].File == "" {
		found[0].File = t.Name(filepath.Join(dir, "go.mod"))
	}
	return found[0]
}
