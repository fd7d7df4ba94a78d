package report

import (
	"fmt"
	"io"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// Annotate writes a GitHub Actions ::error line for each error diagnostic and
// each failed test or subtest. The paths in s are relative to the workspace's
// root, and prefix is that root relative to the repository.
func Annotate(w io.Writer, s event.Summary, prefix string) {
	for _, d := range event.Errors(s.Diagnostics) {
		fmt.Fprintf(w, "::error %stitle=%s::%s\n",
			annotationPlace(prefix, d.File, d.Line, d.Column), escapeProperty(string(d.Code)), escapeData(withHelp(d)))
	}
	for _, test := range withStatus(s.Tests, event.Failed) {
		all := Causes(test.Verdict)
		for _, v := range all[:min(len(all), maxSubtests)] {
			file, line := place(test, v.Failure)
			if !inRepository(prefix, file) {
				file, line = test.File, test.Line
			}
			title := fmt.Sprintf("%s (%s)", idOf(test, v.Name), v.Failure.Code)
			fmt.Fprintf(w, "::%s %stitle=%s::%s\n", map[bool]string{false: "error", true: "warning"}[test.Quarantined],
				annotationPlace(prefix, file, line, 0), escapeProperty(title), escapeData(describe(test, v.Failure, &budget{})))
		}
	}
}

// stepSummaryLimit keeps well below the 1 MiB that GitHub takes from one step.
const stepSummaryLimit = 256 << 10

// StepSummary returns the Markdown for a job's page. The report stands in an indented block, where no text is markup.
func (o Options) StepSummary(s event.Summary, elapsed time.Duration) string {
	head, body := page{Options: o}, page{Options: o}
	head.footer(s, elapsed)
	body.summary(s, elapsed)
	text := "### assay: " + printable.FirstLine(head.String()) + "\n\n"
	lines := printable.Lines(body.String())
	// The most urgent comes last.
	first, size := len(lines), 0
	for ; first > 0 && size+len(lines[first-1]) < stepSummaryLimit; first-- {
		size += len(lines[first-1]) + len("    \n")
	}
	if first > 0 {
		text += "The first " + Plural(first, "line") + " of the report are only in the log.\n\n"
	}
	return text + "    " + strings.Join(lines[first:], "\n    ") + "\n\n"
}

func inRepository(prefix, file string) bool {
	return file != "" && !path.IsAbs(file) && !strings.HasPrefix(path.Join(prefix, file), "../")
}

// annotationPlace returns the properties that pin an annotation, each with its comma.
func annotationPlace(prefix, file string, line, column int) string {
	if !inRepository(prefix, file) {
		return ""
	}
	properties := "file=" + escapeProperty(path.Join(prefix, file)) + ","
	if line > 0 {
		properties += fmt.Sprintf("line=%d,", line)
		if column > 0 {
			properties += fmt.Sprintf("col=%d,", column)
		}
	}
	return properties
}

// escapeData takes clean text, which has no carriage return left to escape.
func escapeData(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(respellBracket(s, `\[`), "%", "%25"), "\n", "%0A")
}

func escapeProperty(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(escapeData(printable.Clean(s)), ":", "%3A"), ",", "%2C")
}

// GitHub's runner obeys a line of a log that starts with "::" after any space,
// and "##[" anywhere in a line. A log can reach it without GITHUB_ACTIONS being
// set here, as from a container, so reports never hold either form.

// defuse makes text that has no carriage return harmless to the runner.
func defuse(text string) string {
	var b strings.Builder
	for line := range strings.Lines(respellBracket(text, `\[`)) {
		rest := strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsSpace(r) || isInvisible(r) })
		b.WriteString(line[:len(line)-len(rest)])
		if after, ok := strings.CutPrefix(rest, ":"); ok && strings.HasPrefix(strings.TrimLeftFunc(after, isInvisible), ":") {
			b.WriteString("│ ")
		}
		b.WriteString(rest)
	}
	return b.String()
}

// isInvisible covers what the runner's comparison of text may pass over.
func isInvisible(r rune) bool { return r >= 0x80 && unicode.In(r, unicode.Cf, unicode.Mn, unicode.Me) }

// respellBracket replaces the bracket of each "##[".
func respellBracket(text, bracket string) string {
	if !strings.Contains(text, "#") {
		return text
	}
	var b strings.Builder
	hashes, done := 0, 0
	for i, r := range text {
		switch {
		case r == '#':
			hashes++
		case r == '[' && hashes >= 2:
			b.WriteString(text[done:i] + bracket)
			hashes, done = 0, i+1
		case !isInvisible(r):
			hashes = 0
		}
	}
	return b.String() + text[done:]
}

// defusedJSON takes whole JSON values. It changes their spelling, not what they say.
type defusedJSON struct{ io.Writer }

func (w defusedJSON) Write(value []byte) (int, error) {
	_, err := io.WriteString(w.Writer, respellBracket(string(value), `\u005b`))
	return len(value), err
}
