package local

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEndlessOutputKeepsItsEndsAndMarkedLines(t *testing.T) {
	c, filler, written := capture{marker: 0x16}, bytes.Repeat([]byte("filler\n"), 1000), 0
	const rounds = 6000
	for i := range rounds {
		n, _ := fmt.Fprintf(&c, "%s\x16mark %d\n", filler, i)
		written += n
	}
	output, omitted := c.finish()
	if marks := bytes.Count(output, []byte("\x16mark ")); marks != rounds || len(output) > 3*endLimit+textLimit || !bytes.HasPrefix(output, filler) {
		t.Errorf("kept %d marks in %d bytes", marks, len(output))
	}
	if note := len(fmt.Sprintf("\n[assay left out %d bytes of output here]\n", omitted)); len(output)-note+int(omitted) != written {
		t.Errorf("%d bytes kept and %d omitted, of %d", len(output)-note, omitted, written)
	}
}

func TestFailuresKeepTheirTextInAFlood(t *testing.T) {
	const needle = "    a_test.go:2: the cause\n        in two lines\n"
	logged := "    a_test.go:1: " + strings.Repeat("x", 10_000) + "\n"
	flood := func(line string) string { return strings.Repeat(line, 14<<20/len(line)) }
	subtests := func(format string) string {
		var b strings.Builder
		for i := range 1400 {
			fmt.Fprintf(&b, "\x16=== RUN   T/%d\n%s"+format, i, logged)
		}
		return b.String()
	}
	passing := subtests("\x16--- PASS: T/%[1]d (0.00s)\n\x16=== NAME  T\n")
	const start, resume, fail = "\x16=== RUN   T/bad\n", "\x16=== NAME  T/bad\n", "\x16--- FAIL: T/bad (0.00s)\n"
	for name, parts := range map[string][]string{
		"siblings that pass":       {passing, start, logged, needle, logged, fail, passing},
		"siblings that fail":       {passing, start, logged, needle, fail, subtests("\x16--- FAIL: T/%[1]d (0.00s)\n")},
		"a parallel sibling's log": {passing, start, needle, "\x16=== NAME  T/loud\n", flood(logged), resume, fail},
		"plain text around it":     {start, flood("plain\n"), needle, flood("plain\n"), fail},
		"its own log before it":    {start, flood(logged), needle, fail, passing},
	} {
		c := capture{marker: 0x16}
		for chunk := range slices.Chunk([]byte(strings.Join(parts, "")), 16<<10) {
			_, _ = c.Write(chunk)
		}
		output, omitted := c.finish()
		before, after, found := strings.Cut(string(output), needle)
		if !found || omitted == 0 || len(output) > 3*endLimit+textLimit {
			t.Errorf("%s: found %v in %d bytes, with %d left out", name, found, len(output), omitted)
		} else if !strings.HasPrefix(before[strings.LastIndexByte(before, 0x16):], start) || !strings.Contains(after, fail) {
			t.Errorf("%s: the text is not between its test's marked lines", name)
		}
	}
}
