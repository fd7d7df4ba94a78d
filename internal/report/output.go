package report

import (
	"iter"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// unsaid returns the lines of a test's output that add to its failures: not the
// testing package's framing, nor a log entry or panic that a failure shows. An
// entry goes or stays whole, so what remains still reads as it was written.
func unsaid(output string, failed []event.Verdict) []string {
	lines := slices.DeleteFunc(printable.Lines(output), isFraming)
	said := map[string][]*event.Failure{}
	var all []*event.Failure
	for _, v := range failed {
		f := v.Failure
		lines = withoutPanic(lines, f)
		at := position(path.Base(f.File), f.Line, 0)
		said[at], all = append(said[at], f), append(all, f)
	}
	var kept []string
	for len(lines) > 0 {
		at, text, ok := logged(lines[0])
		n := 1
		for ok && n < len(lines) && continues(lines[0], lines[n]) {
			n++
		}
		i := -1
		if ok && len(said[at]) > 0 {
			entry := append([]string{text}, lines[1:n]...)
			i = slices.IndexFunc(said[at], func(f *event.Failure) bool { return tellsEntry(f, entry) })
		}
		if i < 0 {
			kept = append(kept, lines[:n]...)
		} else {
			// A failure stands for one entry: a repeat of it is news.
			said[at] = slices.Delete(said[at], i, i+1)
		}
		lines = lines[n:]
	}
	// An Example or a fatal error prints its failure with no place before it.
	if len(all) == 1 && tellsLines(all[0], kept) {
		return nil
	}
	return dedent(printable.TrimBlank(kept))
}

// ownedLine is a line of a test's output, with the test or subtest that it follows.
type ownedLine struct {
	text  string
	owner *event.Verdict
	// framing says that package testing printed it about its owner.
	framing bool
}

// ownedLines numbers the lines from 0, and leaves out those that only name an owner.
func ownedLines(test *event.Test) iter.Seq2[int, ownedLine] {
	return func(yield func(int, ownedLine) bool) {
		named := map[string]*event.Verdict{}
		walk(&test.Verdict, func(v *event.Verdict) { named[v.Name] = v })
		current, number := &test.Verdict, -1
		for text := range strings.Lines(test.Output) {
			number++
			line := ownedLine{text: text, owner: current}
			if fields := strings.Fields(text); len(fields) >= 3 && (fields[0] == "===" || fields[0] == "---") && named[fields[2]] != nil {
				current = named[fields[2]]
				if line.owner, line.framing = current, true; fields[0] == "---" {
					current = &test.Verdict // Results come last, nested under the test's own.
				} else if fields[1] == "NAME" {
					continue
				}
			}
			if !yield(number, line) {
				return
			}
		}
	}
}

// withoutPassed returns a test's output less that of the subtests that did not fail.
func withoutPassed(test *event.Test) string {
	var b strings.Builder
	for _, line := range ownedLines(test) {
		if status := line.owner.Status; status != event.Passed && status != event.Skipped {
			b.WriteString(line.text)
		}
	}
	return b.String()
}

func isFraming(line string) bool {
	if line == "FAIL" || line == "PASS" {
		return true
	}
	return hasAnyPrefix(strings.TrimLeft(line, " "),
		"=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME", "--- FAIL: ", "--- PASS: ", "--- SKIP: ")
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// logged splits a line of t.Log, such as "    a_test.go:12: text".
func logged(line string) (at, text string, ok bool) {
	file, rest, found := strings.Cut(line, ".go:")
	number, text, closed := strings.Cut(rest, ":")
	if !found || !closed || number == "" || strings.Trim(number, "0123456789") != "" {
		return "", "", false
	}
	return path.Base(strings.TrimSpace(file)+".go") + ":" + number, text, true
}

// continues reports whether line carries on the log entry that first began.
func continues(first, line string) bool { return margin(line) >= margin(first)+4 }

func margin(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// told returns the lines that the report of f prints.
func told(f *event.Failure) []string {
	parts := []string{f.Message, f.Diff}
	if f.Expected != nil {
		parts = append(parts, *f.Expected)
	}
	if f.Actual != nil {
		parts = append(parts, *f.Actual)
	}
	return printable.Lines(strings.Join(parts, "\n"))
}

// tellsEntry reports whether f has every word of a log entry from its own line.
// Words are compared, not lines, since f is that entry taken apart.
func tellsEntry(f *event.Failure, entry []string) bool {
	const labels = "Error Messages Diff Expected Actual expected actual want wanted got have"
	known := map[string]bool{}
	for _, line := range append(told(f), labels) {
		for _, word := range words(line) {
			known[word] = true
		}
	}
	return !slices.ContainsFunc(entry, func(line string) bool {
		return !hasAnyPrefix(strings.TrimSpace(line), "Error Trace:", "Test: ", "@@ ") &&
			slices.ContainsFunc(words(line), func(word string) bool { return !known[word] })
	})
}

func words(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// tellsLines reports whether f has every one of lines.
func tellsLines(f *event.Failure, lines []string) bool {
	known := map[string]bool{"": true, "got:": true, "want:": true, "want (unordered):": true}
	for _, line := range told(f) {
		known[squeeze(line)] = true
	}
	return !slices.ContainsFunc(lines, func(line string) bool { return !known[squeeze(line)] })
}

func squeeze(line string) string { return strings.Join(strings.Fields(line), " ") }

// withoutPanic drops the runtime's account of a panic if f has its message and
// frames. A dump of several goroutines stays, since f shows only one.
func withoutPanic(lines []string, f *event.Failure) []string {
	if f.Code != event.Fault || len(f.Frames) == 0 {
		return lines
	}
	start := slices.IndexFunc(lines, func(line string) bool {
		value, ok := strings.CutPrefix(line, "panic: ")
		value, _, _ = strings.Cut(value, " [recovered")
		return ok && strings.Contains(f.Message, value)
	})
	if start < 0 || strings.Count(strings.Join(lines[start:], "\n"), "\ngoroutine ") != 1 {
		return lines
	}
	return lines[:start]
}

// withoutDiff removes from a message the diff that is shown in colour below it.
func withoutDiff(message []string, diff string) []string {
	lines := printable.Lines(diff)
	if len(lines) == 0 {
		return message
	}
	same := func(a, b string) bool { return squeeze(a) == squeeze(b) }
	for i := 0; i+len(lines) <= len(message); i++ {
		if slices.EqualFunc(message[i:i+len(lines)], lines, same) {
			return printable.TrimBlank(slices.Concat(message[:i], message[i+len(lines):]))
		}
	}
	return message
}

// dedent removes, in place, the margin that all lines share.
func dedent(lines []string) []string {
	shared := -1
	for _, line := range lines {
		if m := margin(line); m < len(line) && (shared < 0 || m < shared) {
			shared = m
		}
	}
	for i, line := range lines {
		lines[i] = line[min(max(shared, 0), len(line)):]
	}
	return lines
}
