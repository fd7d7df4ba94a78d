package tui

import (
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/assay-build/assay/internal/pipeline"
)

// manyTargets is the number of tests from which a file is named in their place:
// planning compares every target with every test.
const manyTargets = 100

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	m.notice = ""
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.pager != nil:
		if !m.pager.press(name, m.pagerHeight()) {
			m.pager = nil
		}
	case m.typing && key.Text != "":
		m.write(key.Text)
	case m.navigate(name):
	default:
		return m.command(name, key.Text)
	}
	return nil
}

// navigate reports whether the key is one that moves the cursor.
func (m *model) navigate(name string) bool {
	switch name {
	case "up", "ctrl+p":
		m.move(-1)
	case "down", "ctrl+n":
		m.move(1)
	case "pgup":
		m.move(-m.layout().rows)
	case "pgdown":
		m.move(m.layout().rows)
	case "home":
		m.move(-len(m.rows))
	case "end":
		m.move(len(m.rows))
	case "left":
		m.fold()
	case "tab", "shift+tab":
		direction := 1
		if name != "tab" {
			direction = -1
		}
		if !m.seekFailure(direction) {
			m.notice = "no failure is listed"
		}
	default:
		return false
	}
	return true
}

func (m *model) command(name, text string) tea.Cmd {
	switch name {
	case "enter":
		if m.typing = false; m.selected() != nil {
			m.run(m.requestFor(m.selected()))
		}
	case "a":
		m.run(m.Request)
	case "f":
		request := m.Request
		request.Failed = true
		m.run(request)
	case "w":
		m.toggleWatch()
	case "right", "space":
		if n := m.selected(); n != nil && n.level >= testLevel {
			if m.typing = false; n.level == caseLevel {
				n = n.parent
			}
			return m.openReport(n.result)
		}
		m.unfold()
	case "!":
		m.openProblems()
	case "?":
		m.pager = newPager("keys", helpText)
	case "/":
		m.typing = true
	case "backspace", "ctrl+h":
		letters := []rune(m.query)
		m.typing = len(letters) > 0
		m.find(string(letters[:max(0, len(letters)-1)]))
	case "ctrl+u":
		m.find("")
	case "esc":
		if !m.typing && m.query == "" && m.runs[asked] != nil {
			m.do.stop()
		}
		m.typing = false
		m.find("")
	default:
		if text != "" {
			m.write(text)
		}
	}
	return nil
}

// write adds to the search being typed, or starts a new one.
func (m *model) write(text string) {
	if !m.typing {
		m.typing, m.query = true, ""
	}
	m.find(m.query + plain(text))
}

func (m *model) run(request pipeline.Request) {
	if m.loaded {
		m.do.run(request)
	} else {
		m.notice = "the tests are still being read"
	}
}

// requestFor selects the tests that the search leaves at or below a node.
func (m *model) requestFor(n *node) pipeline.Request {
	request, files := m.Request, []*node{n}
	if n.level == folderLevel {
		files = n.children
	}
	request.Targets = nil
	for _, file := range files {
		tests := newSearch(m.query).below(file)
		// The command line's own targets may have named only a few of a file's tests.
		whole := len(tests) == len(file.children) && !slices.ContainsFunc(tests, func(n *node) bool { return n.level == caseLevel })
		if file.level == fileLevel && whole && (len(m.Request.Targets) == 0 || len(tests) >= manyTargets) {
			request.Targets = append(request.Targets, filepath.Join(m.Report.Root, file.key))
			continue
		}
		for _, test := range tests {
			request.Targets = append(request.Targets, test.key)
		}
	}
	return request
}

func (m *model) toggleWatch() {
	switch {
	case m.Request.Write:
		m.notice = "watch cannot be used with --write: each write would start another run"
	case !m.loaded:
		m.Watch = !m.Watch
	default:
		m.watching = !m.watching
		// What watch last found stays on the screen until the next run.
		m.problems[asked], m.problems[watched] = m.diagnostics(), nil
		m.do.watch(m.watching)
	}
}

var helpText = strings.TrimSpace(`
enter          run the test, file or folder under the cursor
a              run all
f              run the failures
w              turn watch on or off
esc            clear the search, or else stop the run

/              search; any letter but a, f and w starts a search too
               every word must occur in the test's name or path

↑ ↓            move; also page up, page down, home and end
tab            go to the next failure; shift-tab, to the one before
← →            fold and unfold
→ or space     open a test's full report
!              open the errors and notices
ctrl-c         quit

✓ passed   ✗ failed   ~ flaky   - skipped   · no result
A dim result is outdated: the next run will execute the test.
`)
