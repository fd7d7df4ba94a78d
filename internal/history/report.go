package history

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
)

// These name a result's files. Each test's output is named after the test.
const (
	CoverageFile = "coverage profile"
	// StoppedFile, in an unfinished last result, holds what the test had printed when its run was stopped.
	StoppedFile = "stopped output"
	// listingFile, in the last result of an open unit's first test, holds the rest.
	listingFile = "listing"
)

// Report is what is stored of one test besides its output. The part that most passes lack is stored as JSON.
type Report struct {
	Verdict event.Verdict `json:"-"`
	Kind    string        `json:"-"`
	// File and Line are set for the tests of an open unit.
	File string `json:"-"`
	Line int    `json:"-"`
	// Remote says that the result came from the cluster.
	Remote bool `json:"-"`
	// Hints hold for as long as the result. Variables are those that it asked for,
	// which the user may have set by the time that the report is shown.
	Hints       []event.Hint       `json:"hints,omitempty"`
	Variables   []string           `json:"variables,omitempty"`
	Attachments []event.Attachment `json:"attachments,omitempty"`
	// Parallel says that it calls t.Parallel. It is set under -race alone.
	Parallel bool `json:"parallel,omitempty"`
}

// Encode gives the Report of a result.
func Encode(reports ...Report) []byte {
	var e store.Encoder
	for _, r := range reports {
		encodeVerdict(&e, r.Verdict)
		e.Text(r.Kind)
		e.Bool(r.Remote)
		e.Text(r.File)
		e.Int(int64(r.Line))
		// A pass has only variables, and every run decodes every pass.
		text := []byte(strings.Join(r.Variables, " "))
		if len(r.Hints)+len(r.Attachments) > 0 || r.Parallel {
			text, _ = json.Marshal(r) // Strings always encode.
		}
		e.Bytes(text)
	}
	return e
}

// AnyNumber as a count of reports means one or more.
const AnyNumber = -1

// Decode returns nil unless data holds that many reports.
func Decode(data []byte, count int) []Report {
	d := store.NewDecoder(data)
	reports := make([]Report, 0, max(count, 0))
	for i := 0; d.More() && d.OK(); i++ {
		reports = append(reports, Report{Verdict: decodeVerdict(d), Kind: d.Text(), Remote: d.Bool(), File: d.Text(), Line: int(d.Int())})
		if text := d.Bytes(); len(text) > 0 && text[0] != '{' {
			reports[i].Variables = strings.Fields(string(text))
		} else if len(text) > 0 && json.Unmarshal(text, &reports[i]) != nil {
			return nil
		}
	}
	if !d.OK() || len(reports) == 0 || len(reports) != count && count != AnyNumber {
		return nil
	}
	return reports
}

// details are the parts that few verdicts have. Without attributes, they read as a bare failure.
type details struct {
	*event.Failure
	Attributes []event.Attribute `json:"attributes,omitempty"`
}

func encodeVerdict(e *store.Encoder, v event.Verdict) {
	e.Text(v.Name)
	e.Text(string(v.Status))
	e.Int(v.DurationMS)
	e.Text(v.SkipReason)
	var text []byte
	if v.Failure != nil || v.Attributes != nil {
		text, _ = json.Marshal(details{v.Failure, v.Attributes}) // Strings and numbers always encode.
	}
	e.Bytes(text)
	e.Int(int64(len(v.Subtests)))
	for _, sub := range v.Subtests {
		encodeVerdict(e, sub)
	}
}

func decodeVerdict(d *store.Decoder) event.Verdict {
	v := event.Verdict{Name: d.Text(), Status: event.Status(d.Text()), DurationMS: d.Int(), SkipReason: d.Text()}
	if text := d.Bytes(); len(text) > 0 {
		var more details
		_ = json.Unmarshal(text, &more) // The record's checksum held.
		v.Failure, v.Attributes = more.Failure, more.Attributes
	}
	for n := d.Int(); n > 0 && d.OK(); n-- {
		v.Subtests = append(v.Subtests, decodeVerdict(d))
	}
	return v
}

// AnyFailing reports whether some of the reports keep their result from being reused.
func AnyFailing(reports []Report) bool {
	return slices.ContainsFunc(reports, func(r Report) bool { return r.Verdict.Status.Failing() })
}
