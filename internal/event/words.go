package event

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Diagnose gives any error the form that front ends report.
func Diagnose(err error) Diagnostic {
	if d, ok := errors.AsType[Diagnostic](err); ok {
		return d
	}
	if errors.Is(err, context.Canceled) {
		return Errorf(Interrupted, "interrupted: finished results are kept")
	}
	return Errorf(Internal, "%v", err)
}

// Some lists the first few of any number of things.
func Some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Failing reports whether a status keeps a result from being reused.
func (s Status) Failing() bool { return s != Passed && s != Skipped }

// NotKnown is the SkipReason of a test whose result was never printed. The exit
// status alone cannot tell: a TestMain may drop the code of m.Run.
const NotKnown = "not known whether it passed, was skipped, or even failed: os.Stdout was redirected or closed, or -test.v was turned off"

// Fine is a check that found nothing to mend.
func Fine(name, format string, args ...any) Check {
	return Check{Name: name, Severity: Info, Message: fmt.Sprintf(format, args...)}
}

// Check turns a diagnostic into the check of some name.
func (d Diagnostic) Check(name string) Check {
	return Check{Name: name, Severity: d.Severity, Message: d.Message, Help: d.Help}
}
