package output

import "strings"

// indent is what testing puts before a log line, and before each level of subtest.
const indent = "    "

// listing rewrites one top-level test's output as `go test -v` prints it. That
// names a test only when another's log came before, and holds back the results
// of subtests until it can nest them under their parent's.
type listing struct {
	text     strings.Builder
	lastName string
	// unfinished are the tests that hold results back.
	unfinished []*test
}

// endingLine is a test's result line, with those of its subtests.
type endingLine struct {
	line  string
	below []endingLine
}

func (l *listing) announce(name, line string) {
	l.lastName = name
	l.text.WriteString(line)
}

func (l *listing) print(name, line string) {
	if name != "" && name != l.lastName && strings.HasPrefix(strings.TrimPrefix(line, errorStart), indent) {
		l.announce(name, "=== NAME  "+name+"\n")
	}
	l.text.WriteString(line)
}

func (l *listing) end(t *test, line string) {
	e := endingLine{line: line, below: t.endings}
	t.endings = nil
	if t.parent == nil {
		l.lastName = t.name
		l.write(e, 0)
		return
	}
	if t.parent.endings == nil {
		l.unfinished = append(l.unfinished, t.parent)
	}
	t.parent.endings = append(t.parent.endings, e)
}

func (l *listing) write(e endingLine, depth int) {
	l.text.WriteString(strings.Repeat(indent, depth))
	l.text.WriteString(e.line)
	for _, sub := range e.below {
		l.write(sub, depth+1)
	}
}

// finish gives the text, with the results whose parents never ended.
func (l *listing) finish() string {
	for _, t := range l.unfinished {
		for _, e := range t.endings {
			l.write(e, 1)
		}
		t.endings = nil
	}
	l.unfinished = nil
	return l.text.String()
}
