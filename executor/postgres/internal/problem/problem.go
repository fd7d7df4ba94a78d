// Package problem holds the stable codes of what can go wrong with PostgreSQL.
package problem

import (
	"errors"
	"strconv"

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
)

// At reports a fault in a migration or seed file. Line is 0 for the whole file.
func At(file string, line int, message, help string) event.Diagnostic {
	return event.Diagnostic{Code: Migration, Severity: event.Error, File: file, Line: line, Message: message, Help: help}
}

// Place returns file:line, or the file alone.
func Place(d event.Diagnostic) string {
	if d.Line == 0 {
		return d.File
	}
	return d.File + ":" + strconv.Itoa(d.Line)
}

// Is reports whether err carries the code.
func Is(err error, code event.Code) bool {
	var d event.Diagnostic
	return errors.As(err, &d) && d.Code == code
}

// Coded gives the code Broken to an error that has none.
func Coded(err error) error {
	var d event.Diagnostic
	if err == nil || errors.As(err, &d) {
		return err
	}
	return event.Errorf(Broken, "PostgreSQL: %v", err).
		WithHelp("Run again. If it persists, `assay doctor` says what this machine offers.")
}
