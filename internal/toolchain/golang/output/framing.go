package output

import (
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// An action is what a framing line announces.
type action int

const (
	unknown action = iota
	run
	pause
	resume
	// focus says whose output follows.
	focus
	// annotate is an attribute or a folder of artifacts.
	annotate
	finish
	// summary is the PASS or FAIL after all tests.
	summary
)

// framing is a line that the testing package printed.
type framing struct {
	action   action
	name     string
	status   event.Status
	duration time.Duration
	// attribute is the key and the value that t.Attr was given, with a space between.
	attribute string
}

var (
	actions  = map[string]action{"RUN": run, "PAUSE": pause, "CONT": resume, "NAME": focus, "ATTR": annotate, "ARTIFACTS": annotate}
	statuses = map[string]event.Status{"PASS:": event.Passed, "FAIL:": event.Failed, "SKIP:": event.Skipped}
)

// parseFraming reads what follows a Marker. A line without its newline was cut
// short, and may name another test than it seems to.
func parseFraming(line string) framing {
	line, whole := strings.CutSuffix(line, "\n")
	if !whole {
		return framing{}
	}
	if line == "PASS" || line == "FAIL" {
		return framing{action: summary, status: statuses[line+":"]}
	}
	// Testing rewrites the spaces in a name, so a space always ends one.
	rule, rest, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
	verb, rest, _ := strings.Cut(rest, " ")
	name, rest, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	switch {
	case rule == "===" && verb == "ATTR":
		return framing{action: annotate, name: name, attribute: rest}
	case rule == "===" && (rest == "" || actions[verb] == annotate):
		return framing{action: actions[verb], name: name}
	case rule == "---" && statuses[verb] != "" && strings.HasPrefix(rest, "("):
		if d, err := time.ParseDuration(strings.Trim(rest, "()")); err == nil {
			return framing{action: finish, name: name, status: statuses[verb], duration: d}
		}
	}
	return framing{}
}
