package report

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/report/printable"
)

// style is the parameter of an SGR sequence. Only the terminal's own palette is
// used, so the report suits light and dark themes.
type style string

const (
	unstyled style = ""
	bold     style = "1"
	dim      style = "2"
	red      style = "31"
	green    style = "32"
	yellow   style = "33"
	cyan     style = "36"
	boldRed  style = "1;31"
)

// page collects text, so that each part of a report is one write. Its callers
// clean foreign text before they hand it over.
type page struct {
	bytes.Buffer
	Options
	colour bool
	// follows says that something was printed before this page.
	follows bool
}

func (p *page) paint(s style, text string) string {
	if !p.colour || s == unstyled || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (p *page) line(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
	p.Truncate(len(bytes.TrimRight(p.Bytes(), " ")))
	p.WriteByte('\n')
}

// gap starts a paragraph.
func (p *page) gap() {
	if p.Len() == 0 && !p.follows || bytes.HasSuffix(p.Bytes(), []byte("\n\n")) {
		return
	}
	p.WriteByte('\n')
}

// labelled prints lines after a label, lined up under the first.
func (p *page) labelled(indent string, s style, label string, lines []string) {
	lead := p.paint(s, label)
	for _, line := range lines {
		p.line(indent, lead, " ", line)
		lead = strings.Repeat(" ", printable.Width(label))
	}
}

// quoted prints a test's own lines behind a bar, which sets them apart from the report.
func (p *page) quoted(lines []string) {
	bar := p.paint(dim, "│")
	for _, line := range lines {
		p.line(indent, bar, " ", line)
	}
}

// Plural counts a noun that takes an s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// some lists the first few names and counts the others.
func some(names []string, limit int) string {
	if len(names) <= limit {
		return printable.Line(strings.Join(names, ", "))
	}
	return fmt.Sprintf("%s and %d more", printable.Line(strings.Join(names[:limit], ", ")), len(names)-limit)
}

func millis(ms int64) string {
	switch {
	case ms < 1000:
		return strconv.FormatInt(ms, 10) + "ms"
	case ms < 60_000:
		return fmt.Sprintf("%d.%ds", ms/1000, ms%1000/100)
	}
	return age(time.Duration(ms) * time.Millisecond)
}

// age is in whole seconds, so that a live line changes once a second.
func age(d time.Duration) string {
	s := int(d / time.Second)
	if s < 60 {
		return strconv.Itoa(s) + "s"
	}
	return fmt.Sprintf("%dm%02ds", s/60, s%60)
}
