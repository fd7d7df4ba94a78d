package output

import (
	"path"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

const testifyTrace = "\tError Trace:"

// testifyReport is the table that testify logs: the lines under each label.
type testifyReport map[string][]string

func parseTestify(message string) (testifyReport, bool) {
	start := strings.Index(message, testifyTrace)
	if start < 0 {
		return nil, false
	}
	report, label := testifyReport{}, ""
	for line := range strings.SplitSeq(message[start:], "\n") {
		head, content, _ := strings.Cut(strings.TrimPrefix(line, "\t"), "\t")
		if head = strings.TrimSpace(head); head != "" {
			label = strings.TrimSuffix(head, ":")
		}
		report[label] = append(report[label], content)
	}
	return report, report["Error"] != nil
}

func (t testifyReport) explain(f *event.Failure) {
	text, diff, _ := strings.Cut(strings.Join(t["Error"], "\n"), "\nDiff:\n")
	f.Diff = clip(withoutFileHeader(diff), diffLimit)
	if heading, values, ok := strings.Cut(text, "\nexpected: "); ok {
		if expected, actual, ok := strings.Cut(values, "\nactual  : "); ok {
			text, f.Expected, f.Actual = heading, value(expected), value(strings.TrimRight(actual, "\n"))
		}
	}
	f.Message = strings.TrimRight(text, ": \n")
	if note := t["Messages"]; note != nil {
		f.Message = strings.Join(note, "\n") + ": " + f.Message
	}
}

// testifyPlace prefers the logged position, which honours t.Helper. The trace
// has its full path, which tells apart files of the same name.
func (r *reader) testifyPlace(t testifyReport, logged position) place {
	fallback := r.places.find(logged)
	for _, line := range t["Error Trace"] {
		at, ok := parsePosition(strings.TrimSpace(line))
		if !ok {
			continue
		}
		found := r.places.find(at)
		if found.file != "" && at.line == logged.line && path.Base(at.file) == path.Base(logged.file) {
			return found
		}
		if fallback.file == "" {
			fallback = found
		}
	}
	return fallback
}
