package local

import (
	"bytes"
	"cmp"
	"slices"
)

const (
	// markedLimit is how much of the marked lines between the ends is kept for sure.
	markedLimit = 32 << 20
	// textLimit is how much of the other lines between the ends is kept.
	textLimit = 8 << 20
	// leastShare is the least that is worth keeping of a section.
	leastShare = 512
	// overhead is what a piece or a section is taken to cost besides its text.
	overhead = 96
)

// middle holds what matters between the ends of a Go test binary's output: the
// marked lines, and the text of each test that has not passed or skipped. When
// there is too much text, the tests that printed most lose theirs first.
type middle struct {
	marker byte
	marked []byte
	// sections hold size bytes. Those of unfinished tests are also in open.
	sections []*section
	open     map[sectionKey]*section
	size     int
	// current is where the last line went, and inLine says that it goes on.
	current sectionKey
	inLine  bool
	// last got the newest piece, whose number is pieces.
	last   *section
	pieces int
}

// sectionKey keeps a test's log entries apart from plain text, which may be a
// flood from any test that runs beside it.
type sectionKey struct {
	test   string
	logged bool
}

type section struct{ pieces []piece }

// piece is text that came after the first at bytes of the marked lines.
type piece struct {
	number, at int
	text       []byte
}

func (s *section) size() int {
	size := overhead
	for _, p := range s.pieces {
		size += overhead + len(p.text)
	}
	return size
}

// follow notes whose text comes after the head of the output.
func (m *middle) follow(head []byte) {
	if i := bytes.LastIndexByte(head, m.marker); i >= 0 {
		line, _, _ := bytes.Cut(head[i:], []byte("\n"))
		_, m.current.test = verbAndName(line)
	}
}

// verbAndName reads a marked line such as "--- FAIL: TestTotal (0.00s)".
func verbAndName(line []byte) (verb, name string) {
	if words := bytes.Fields(line[1:]); len(words) >= 3 {
		return string(words[1]), string(words[2])
	}
	return "", ""
}

func (m *middle) write(text []byte) {
	for line := range bytes.Lines(text) {
		// A marked line follows at once on text that lacked a newline. An escape
		// before the marker makes it text.
		i := bytes.LastIndexByte(line, m.marker)
		if i < 0 || len(line)-i > lineLimit || line[len(line)-1] != '\n' || i > 0 && line[i-1] == 0x1b {
			i = len(line)
		}
		if i > 0 {
			m.addText(line[:i])
		}
		if i < len(line) {
			m.addMarked(line[i:])
		}
		if m.size > textLimit {
			m.shrink()
		}
	}
}

func (m *middle) addMarked(line []byte) {
	verb, name := verbAndName(line)
	m.current, m.inLine = sectionKey{test: name}, false
	// Past the limit, the marked lines of a subtest go the way of its text.
	if room := markedLimit - len(m.marked); room > 0 || room > -textLimit && !bytes.Contains(line, []byte("/")) {
		m.marked, m.last = append(m.marked, line...), nil
	} else {
		m.keep(sectionKey{name, true}, line)
	}
	if verb != "PASS:" && verb != "SKIP:" && verb != "FAIL:" {
		return
	}
	for _, key := range []sectionKey{{name, false}, {name, true}} {
		if s := m.open[key]; s != nil && verb != "FAIL:" {
			m.size -= s.size() - overhead
			s.pieces = nil
		}
		delete(m.open, key)
	}
}

func (m *middle) addText(line []byte) {
	const indent = "    "
	if !m.inLine {
		before, _, placed := bytes.Cut(line, []byte(".go:"))
		m.current.logged = placed && bytes.Contains(before, []byte(indent)) || m.current.logged && bytes.HasPrefix(line, []byte(indent+indent))
	}
	m.inLine = line[len(line)-1] != '\n'
	m.keep(m.current, line)
}

func (m *middle) keep(key sectionKey, line []byte) {
	s := m.open[key]
	if s == nil {
		s = &section{}
		m.open[key], m.sections, m.size = s, append(m.sections, s), m.size+overhead
	}
	if s != m.last {
		m.last, m.pieces, m.size = s, m.pieces+1, m.size+overhead
		s.pieces = append(s.pieces, piece{number: m.pieces, at: len(m.marked)})
	}
	p := &s.pieces[len(s.pieces)-1]
	p.text, m.size = append(p.text, line...), m.size+len(line)
}

// shrink halves the share of each section until there is room again. If even
// the least share is too much, the first failures are the ones to keep.
func (m *middle) shrink() {
	for share := textLimit / 4; m.size > textLimit/2; share /= 2 {
		m.size = 0
		for _, s := range m.sections {
			if share >= leastShare {
				s.trim(share)
			} else if m.size+s.size() > textLimit/2 {
				s.pieces = nil
			}
			if len(s.pieces) > 0 {
				m.size += s.size()
			}
		}
	}
	m.last, m.sections = nil, slices.DeleteFunc(m.sections, func(s *section) bool { return len(s.pieces) == 0 })
	for key, s := range m.open {
		if len(s.pieces) == 0 {
			delete(m.open, key)
		}
	}
}

// trim keeps the starts of a section's first and last lines, within share.
func (s *section) trim(share int) {
	if s.size() <= share {
		return
	}
	longest, total := share/4, 0
	for _, p := range s.pieces {
		total += overhead
		for line := range bytes.Lines(p.text) {
			total += min(len(line), longest)
		}
	}
	var kept []piece
	before := 0
	for _, p := range s.pieces {
		var text []byte
		before += overhead
		for line := range bytes.Lines(p.text) {
			n := min(len(line), longest)
			if before < share/2 || total-before <= share/2 {
				if n == len(line) {
					text = append(text, line...)
				} else {
					text = append(append(text, line[:boundary(line, n-1)]...), '\n')
				}
			}
			before += n
		}
		if p.text = text; text != nil {
			kept = append(kept, p)
		}
	}
	s.pieces = kept
}

// text gives what was kept, in order. Its lead is what came before any marked line.
func (m *middle) text() (lead, rest []byte) {
	var pieces []piece
	for _, s := range m.sections {
		pieces = append(pieces, s.pieces...)
	}
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.number, b.number) })
	done := 0
	for _, p := range pieces {
		if p.at == 0 && len(m.marked) > 0 {
			lead = append(lead, p.text...)
		} else {
			rest, done = append(append(rest, m.marked[done:p.at]...), p.text...), p.at
		}
	}
	return lead, append(rest, m.marked[done:]...)
}
