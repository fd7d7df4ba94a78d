package servers

import (
	"cmp"
	"errors"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/service"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
)

// Used is what became of one process's servers.
type Used struct {
	Database postgres.Result
	// Services holds those that it connected to, by name.
	Services []Served
	Outside  Outside
	// Limit words a limit of the machine that it met, or is "".
	Limit string
	// Stopped says that it was killed, because its database cannot be made.
	Stopped bool
}

// Served is one service's part in that.
type Served struct {
	Name string
	service.Result
}

// Objection says why the process's result may not be reused, or is "".
func (u Used) Objection() string {
	if u.Database.GaveUp {
		return "it stopped waiting for its database"
	}
	if u.Stopped {
		return "it was stopped, because " + errDenied.Error()
	}
	return cmp.Or(u.Limit, u.Database.Unobserved)
}

// Observations returns the process's own, followed by one for each of its services.
func (u Used) Observations(own trace.Observation) []trace.Observation {
	own.Accesses = u.Outside.withoutAuthority(own.Accesses) // Without an observer, only now are they known.
	all := []trace.Observation{own}
	for _, s := range u.Services {
		// As with a program that the test starts, nothing tells what a service looks at.
		own.Outcome.Outcome, own.SeesTime, own.Others, own.SeesPath = s.Outcome, nil, trace.AllPrograms, true
		all = append(all, own)
	}
	return all
}

// Inputs returns the names that stand for the servers in a trace.
func (u Used) Inputs(state trace.State) (inputs []actions.Input, _ error) {
	inputs = u.Outside.inputs(state)
	for _, s := range u.Services {
		inputs = append(inputs, state.Input(trace.Service+s.Name))
	}
	switch {
	case u.Database.Identity != "":
		inputs = append(inputs, actions.Input{Name: trace.Database, Digest: cas.Join(u.Database.Identity)})
	case u.Database.Migration != nil && state.Path(trace.Database) != cas.Digest{}:
		inputs = append(inputs, state.Input(trace.Database))
	case u.Database.Connected:
		return nil, errors.New("what its database was made from is not known")
	}
	return inputs, nil
}

// Blame fails a test for what went wrong with its servers, whatever it made of
// that. A broken migration also comes before the test's own failure.
func (u Used) Blame(root string, v *event.Verdict, output *string) {
	u.Outside.Blame(v)
	if u.Database.Migration != nil {
		*output = "" // It only repeats the refusal.
		*v = event.Verdict{Name: v.Name, Status: event.Failed, Failure: migrationFailure(root, u.Database.Migration)}
	}
	for _, s := range u.Services {
		if s.Failure != "" && v.Status != event.Failed {
			v.Status, v.SkipReason = event.Failed, ""
			v.Failure = &event.Failure{Code: event.ServiceFailed, Message: "the service " + s.Name + " " + s.Failure}
		}
	}
}

func migrationFailure(root string, err error) *event.Failure {
	d := event.Diagnose(err)
	message := "the database could not be prepared: " + d.Message
	if d.Help != "" {
		message += "\n" + d.Help
	}
	f := &event.Failure{Code: event.MigrationFailed, Message: message, File: workspace.Name(root, d.File), Line: d.Line}
	// A line of SQL can hold a password, so the provider quotes it.
	var quoted interface{ SourceLine() string }
	if errors.As(err, &quoted) {
		f.Source = quoted.SourceLine()
	} else if d.File == config.Name {
		f.Source = workspace.SourceLine(workspace.Path(root, d.File), d.Line)
	}
	return f
}

// Attachments gives what a test's servers have to say of its failure.
func (u Used) Attachments(redact func(string) string) (attachments []event.Attachment) {
	add := func(title string, lines ...string) {
		if len(lines) > 0 {
			attachments = append(attachments, event.Attachment{Title: title, Text: redact(strings.Join(lines, "\n"))})
		}
	}
	attachments = u.Outside.Attachments(redact)
	add("PostgreSQL's errors", u.Database.Errors...)
	add("last statements", u.Database.Statements...)
	if u.Database.Kept != "" {
		add("its database is kept; to open it", "assay db shell "+u.Database.Kept)
	} else if u.Database.NotKept != nil {
		add("its database could not be kept", u.Database.NotKept.Error())
	}
	for _, s := range u.Services {
		if s.Failure != "" {
			add("service "+s.Name+", which "+s.Failure, s.Output)
		} else {
			add("service "+s.Name, s.Output)
		}
	}
	return attachments
}
