package report

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// Annotate writes a GitHub Actions ::error line for each error diagnostic and
// each failed test or subtest. The paths in s are relative to the workspace's
// root, and prefix is that root relative to the repository.
func Annotate(w io.Writer, s event.Summary, prefix string) {
	for _, d := range errorsAmong(s.Diagnostics) {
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
			fmt.Fprintf(w, "::error %stitle=%s::%s\n",
				annotationPlace(prefix, file, line, 0), escapeProperty(title), escapeData(describe(test, v.Failure, &budget{})))
		}
	}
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
	return strings.ReplaceAll(strings.ReplaceAll(escapeData(clean(s)), ":", "%3A"), ",", "%2C")
}
