package report

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestNoTextIsAWorkflowCommand(t *testing.T) {
	const text = "::error::a\n  ::error::b\r::error::c\n\u00a0\u200b::error::d\n\x1b[0m::error::e\nf ##[error]g #\x1b[0m#[error]h"
	command := regexp.MustCompile(`(?m)(^|\r)[\s\pZ\p{Cf}]*::|##\[`)
	failed := failing("./a:TestA", &event.Failure{Code: event.AssertionFailed, Message: text, Source: text, Diff: text}, text)
	failed.Attachments, failed.Package = []event.Attachment{{Title: text, Text: text}}, "a"
	failed.Subtests = []event.Verdict{{Name: "TestA/##[error]", Status: event.Failed, Failure: assertion("", 0, text)}}
	skipped := sample("./a:TestB", event.Skipped)
	skipped.SkipReason = text
	s := summarise([]event.Test{failed, skipped}, event.Errorf(event.BuildFailed, "%s", text).WithHelp(text))

	var log, envelope, annotations strings.Builder
	report, stream := NewText(&log, Options{Verbose: true}), NewStream(&log, Options{})
	for _, test := range s.Tests {
		report.Event(event.Finished{Test: test})
		report.Show(test, 1)
		stream.Event(event.Finished{Test: test})
	}
	report.Summary(s, 0)
	stream.Summary(s)
	if err := WriteJUnit(&log, s); err != nil {
		t.Fatal(err)
	}
	if err := WriteJSON(&envelope, Envelope[string]{Data: text}); err != nil {
		t.Fatal(err)
	}
	if found := command.FindAllString(log.String()+envelope.String(), -1); found != nil {
		t.Errorf("%q in:\n%s%s", found, &log, &envelope)
	}
	var back Envelope[string]
	if err := json.Unmarshal([]byte(envelope.String()), &back); err != nil || back.Data != text {
		t.Errorf("the JSON says %q (%v)", back.Data, err)
	}
	Annotate(&annotations, s, "")
	for line := range strings.Lines(annotations.String()) {
		if rest, ok := strings.CutPrefix(line, "::error "); !ok || command.MatchString(rest) {
			t.Errorf("the annotation is %q", line)
		}
	}
}
