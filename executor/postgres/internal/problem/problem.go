// Package problem holds the stable codes of what can go wrong with PostgreSQL.
package problem

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/internal/event"
)

// Only Migration is the project's own fault. The rest say that assay, or
// something it depends on, broke.
const (
	Migration   event.Code = "postgres.migration_failed"
	Missing     event.Code = "postgres.programs_missing"
	Unreachable event.Code = "postgres.unreachable"
	Forbidden   event.Code = "postgres.forbidden"
	Broken      event.Code = "postgres.broken"
	NotKept     event.Code = "postgres.not_kept"
	Partial     event.Code = "postgres.kept_in_part"
)

// At reports a fault in a migration or seed file. Line is 0 for the whole file.
func At(file string, line int, message, help string) event.Diagnostic {
	return event.Diagnostic{Code: Migration, Severity: event.Error, File: file, Line: line, Message: message, Help: help}
}

// Setting reports that the server refuses one of the user's settings, in these words.
func Setting(name, refusal string) error {
	return event.Errorf(event.ConfigInvalid, "PostgreSQL refuses the setting %s: %s", name, refusal).
		WithHelp("Correct it in `settings` under [postgres] in assay.toml. `postgres --describe-config` lists the names.")
}

// Quote gives an error that names a line the method SourceLine, which returns
// that line without passwords. Reports must show it instead of the file's own.
func Quote(err error) error {
	var d event.Diagnostic
	if !errors.As(err, &d) || d.Line == 0 || !filepath.IsAbs(d.File) {
		return err
	}
	text, _ := os.ReadFile(d.File) // The report does without it.
	// A password can be on another line than its keyword, and the rows of a COPY
	// can hold a lone quote, so both the file and the line are searched.
	lines := strings.Split(script.WithoutPasswords(strings.TrimPrefix(string(text), "\ufeff")), "\n")
	if d.Line > len(lines) {
		return quoted{err, ""}
	}
	return quoted{err, script.WithoutPasswords(strings.TrimRight(lines[d.Line-1], "\r"))}
}

type quoted struct {
	error
	line string
}

func (q quoted) Unwrap() error      { return q.error }
func (q quoted) SourceLine() string { return q.line }

// Coded gives the code Broken to an error that has none.
func Coded(err error) error {
	if err == nil || errors.As(err, new(event.Diagnostic)) {
		return err
	}
	return event.Errorf(Broken, "PostgreSQL: %v", err).
		WithHelp("Run again. If it persists, `assay doctor` says what this machine offers.")
}
