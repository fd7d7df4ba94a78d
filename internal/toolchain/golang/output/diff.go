package output

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"

	"github.com/assay-build/assay/internal/event"
)

func lineDiff(expected, actual string) string {
	return clip(withoutFileHeader(udiff.Unified("expected", "actual", expected+"\n", actual+"\n")), diffLimit)
}

// withoutFileHeader drops the lines before a unified diff's first hunk, whose
// "---" and "+++" would read as an expected and an actual line.
func withoutFileHeader(diff string) string {
	if strings.HasPrefix(diff, "--- ") {
		if _, hunks, ok := strings.Cut(diff, "\n@@"); ok {
			_, diff, _ = strings.Cut(hunks, "\n")
		}
	}
	return strings.TrimRight(diff, "\n")
}

// legend matches "(-want +got):" and its variants, up to the diff.
var legend = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[(\[]?([-+])(want|wanted|expected|got|actual|have)[,/ ]+[-+](?:want|wanted|expected|got|actual|have)[)\]]?:?`)
})

// explainCmp reads a diff that comes with a legend, as go-cmp's do by custom.
func explainCmp(f *event.Failure, message string) bool {
	if !strings.Contains(message, "+") {
		return false
	}
	m := legend().FindStringSubmatchIndex(message[:min(len(message), messageLimit)])
	if m == nil {
		return false
	}
	// go-cmp varies its spaces on purpose, to keep programs from comparing its output.
	body := strings.ReplaceAll(message[m[1]:], "\u00a0", " ")
	if first, rest, _ := strings.Cut(body, "\n"); strings.TrimSpace(first) == "" {
		body = rest
	} else {
		body = strings.TrimPrefix(body, " ")
	}
	lines := strings.Split(withoutFileHeader(body), "\n")
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "-") || strings.HasPrefix(line, "+") }) {
		return false
	}
	if firstIsMinus, firstIsExpected := message[m[2]] == '-', sides[strings.ToLower(message[m[4]:m[5]])] == expectedSide; firstIsMinus != firstIsExpected {
		lines = swapSigns(lines)
	}
	f.Message = cmp.Or(strings.TrimRight(message[:m[0]], ":, \n"), valuesDiffer)
	f.Diff = clip(strings.Join(lines, "\n"), diffLimit)
	// A diff of two plain values is the type's name around one line for each.
	if len(lines) == 4 && strings.HasSuffix(lines[0], "(") && strings.HasPrefix(lines[1], "-") && strings.HasPrefix(lines[2], "+") {
		f.Expected, f.Actual = value(strings.Trim(lines[1][1:], " \t,")), value(strings.Trim(lines[2][1:], " \t,"))
	}
	return true
}

// swapSigns reverses a diff, keeping each change's "-" lines before its "+" lines.
func swapSigns(lines []string) []string {
	var swapped, held []string
	for _, line := range lines {
		switch {
		case strings.HasPrefix(line, "-"):
			held = append(held, "+"+line[1:])
		case strings.HasPrefix(line, "+"):
			swapped = append(swapped, "-"+line[1:])
		default:
			swapped, held = append(append(swapped, held...), line), nil
		}
	}
	return append(swapped, held...)
}

// exampleFailure reads what testing prints after a failed Example, or gives nil.
func exampleFailure(text string) *event.Failure {
	body, ok := strings.CutPrefix(text, "got:\n")
	if !ok {
		return nil
	}
	f := &event.Failure{Code: event.AssertionFailed, Message: "the output differs from the Output comment"}
	actual, expected, unordered := strings.Cut(body, "\nwant (unordered):\n")
	if !unordered {
		// An output with such a line is likely to have it on both sides.
		const divider = "\nwant:\n"
		parts := strings.Split(body, divider)
		if len(parts) < 2 {
			return f
		}
		actual, expected = strings.Join(parts[:len(parts)/2], divider), strings.Join(parts[len(parts)/2:], divider)
	}
	actual, expected = clip(strings.TrimSpace(actual), parseLimit), clip(strings.TrimSpace(expected), parseLimit)
	f.Expected, f.Actual = value(expected), value(actual)
	if unordered {
		actual, expected = sortLines(actual), sortLines(expected)
	}
	f.Diff = lineDiff(expected, actual)
	return f
}

func sortLines(s string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(s, "\n")), "\n")
}
