package pipeline

import (
	"encoding/json"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
)

// The names of a result's files. Each test's output is named after the test.
const profileFile = "coverage profile"

// report is what is stored of one test besides its output.
type report struct {
	verdict event.Verdict
	kind    string
	// file and line are set for the tests of an open unit.
	file string
	line int
	// parallel says that it calls t.Parallel. It is set under -race alone.
	parallel bool
	// remote says that the result came from the cluster.
	remote bool
	// hints hold for as long as the result. variables are those that it asked for,
	// which the user may have set by the time that the report is shown.
	hints       []event.Hint
	variables   []string
	attachments []event.Attachment
}

// details is the part of a report that most passes lack.
type details struct {
	Hints       []event.Hint       `json:"hints,omitempty"`
	Variables   []string           `json:"variables,omitempty"`
	Attachments []event.Attachment `json:"attachments,omitempty"`
	Parallel    bool               `json:"parallel,omitempty"`
}

func encodeReports(reports ...report) []byte {
	var e store.Encoder
	for _, r := range reports {
		encodeVerdict(&e, r.verdict)
		e.Text(r.kind)
		e.Bool(r.remote)
		e.Text(r.file)
		e.Int(int64(r.line))
		// A pass has only variables, and every run decodes every pass.
		text := []byte(strings.Join(r.variables, " "))
		if len(r.hints)+len(r.attachments) > 0 || r.parallel {
			text, _ = json.Marshal(details{r.hints, r.variables, r.attachments, r.parallel}) // Strings always encode.
		}
		e.Bytes(text)
	}
	return e
}

// anyNumber, as a count of reports, means one or more.
const anyNumber = -1

// decodeReports returns nil unless data holds that many reports.
func decodeReports(data []byte, count int) []report {
	d := store.NewDecoder(data)
	reports := make([]report, 0, max(count, 0))
	for i := 0; d.More() && d.OK(); i++ {
		reports = append(reports, report{verdict: decodeVerdict(d), kind: d.Text(), remote: d.Bool(), file: d.Text(), line: int(d.Int())})
		if text := d.Bytes(); len(text) > 0 && text[0] != '{' {
			reports[i].variables = strings.Fields(string(text))
		} else if len(text) > 0 {
			var extra details
			if json.Unmarshal(text, &extra) != nil {
				return nil
			}
			reports[i].hints, reports[i].variables, reports[i].attachments, reports[i].parallel = extra.Hints, extra.Variables, extra.Attachments, extra.Parallel
		}
	}
	if !d.OK() || len(reports) == 0 || len(reports) != count && count != anyNumber {
		return nil
	}
	return reports
}

func encodeVerdict(e *store.Encoder, v event.Verdict) {
	e.Text(v.Name)
	e.Text(string(v.Status))
	e.Int(v.DurationMS)
	e.Text(v.SkipReason)
	var failure []byte
	if v.Failure != nil {
		failure, _ = json.Marshal(v.Failure) // Strings and numbers always encode.
	}
	e.Bytes(failure)
	e.Int(int64(len(v.Subtests)))
	for _, sub := range v.Subtests {
		encodeVerdict(e, sub)
	}
}

func decodeVerdict(d *store.Decoder) event.Verdict {
	v := event.Verdict{Name: d.Text(), Status: event.Status(d.Text()), DurationMS: d.Int(), SkipReason: d.Text()}
	if failure := d.Bytes(); len(failure) > 0 {
		_ = json.Unmarshal(failure, &v.Failure) // The record's checksum held.
	}
	for n := d.Int(); n > 0 && d.OK(); n-- {
		v.Subtests = append(v.Subtests, decodeVerdict(d))
	}
	return v
}

// failing reports whether a status keeps a result from being reused.
func failing(status event.Status) bool { return status != event.Passed && status != event.Skipped }

// result returns one of a task's tests with a report's verdict.
func (t *task) result(i int, r report) event.Test {
	test := t.describe(i)
	if test.Verdict = r.verdict; test.Status != event.Passed {
		test.Hints = withVariableHint(r.hints, t.env.withheld(r.variables))
	}
	if test.Attachments = r.attachments; test.Kind == "" {
		test.Kind = r.kind
	}
	if r.remote {
		test.Where = "remote"
	}
	return test
}
