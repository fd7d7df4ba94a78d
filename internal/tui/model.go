package tui

import (
	"cmp"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
)

// spinEvery is the pace of the spinner. An idle screen has no timer.
const spinEvery = 100 * time.Millisecond

type spun struct{}

// progress is how far a run has come.
type progress struct {
	total, done int
	seed        int64
	building    []string
}

// model is all that the screen shows.
type model struct {
	Options
	palette
	list
	do controls

	width, height int
	// typing says that letters go to the search.
	typing bool
	// pager covers the list unless it is nil.
	pager *pager

	// loaded says that the first listing is in.
	loaded, watching bool
	// runs holds nil for a lane that is idle.
	runs [lanes]*progress
	// outcome words the last answer, and notice the last key that did nothing.
	outcome, notice string
	// problems holds each lane's latest diagnostics.
	problems [lanes][]event.Diagnostic
	// recent holds the ids that the last run that was asked for gave a verdict.
	recent map[string]bool

	spinning bool
	frame    int
	// fatal is a mistake on the command line, which no key can mend.
	fatal error
}

func newModel(o Options, do controls, p palette) *model {
	return &model{Options: o, palette: p, do: do, list: list{tree: newTree(nil), folded: map[string]bool{}}, recent: map[string]bool{}}
}

func (m *model) Init() tea.Cmd {
	m.do.list()
	return m.receive
}

func (m *model) receive() tea.Msg { return m.do.receive() }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.pager == nil {
			m.write(msg.Content)
		}
	case *pager:
		m.pager = msg
	case spun:
		m.spinning, m.frame = false, m.frame+1
	case batch:
		for _, n := range msg {
			m.learn(n)
		}
		if cmd = m.receive; m.fatal != nil {
			return m, tea.Quit
		}
	}
	if !m.spinning && (m.active() != nil || !m.loaded) {
		m.spinning = true
		cmd = tea.Batch(cmd, tea.Tick(spinEvery, func(time.Time) tea.Msg { return spun{} }))
	}
	return m, cmd
}

// active returns the run whose progress is shown, or nil.
func (m *model) active() *progress { return cmp.Or(m.runs[asked], m.runs[watched]) }

func (m *model) learn(n news) {
	switch n := n.(type) {
	case listed:
		m.takeListing(n)
	case began:
		m.runs[asked], m.problems[asked] = &progress{}, nil
		clear(m.recent)
	case stepped:
		m.step(n.lane, n.event)
	case answered:
		m.takeAnswer(n)
	case abandoned:
		if m.end(n.lane); n.lane == asked {
			m.outcome = m.paint(dim, "stopped; finished results are kept")
		}
	case unwatched:
		m.end(watched)
		m.watching, m.problems[watched] = false, []event.Diagnostic{pipeline.Diagnose(n.err)}
	}
}

func (m *model) takeListing(n listed) {
	first := !m.loaded
	m.loaded = true
	if n.err != nil {
		d := pipeline.Diagnose(n.err)
		if first && (d.Code == event.UsageInvalid || d.Code == event.NoModule) {
			m.fatal = d
			return
		}
		n.diagnostics = append(n.diagnostics, d)
	}
	m.problems[asked] = append(m.problems[asked], n.diagnostics...)
	// Watch keeps the list current by itself, and may know of a later save.
	if first || !m.watching && (n.err == nil || pipeline.Diagnose(n.err).Code == event.NoTests) {
		m.replaceTests(n.entries, func(e pipeline.Entry) bool { return e.Status == event.Passed && !e.Cached })
	}
	if first && m.Watch {
		m.toggleWatch()
	}
}

// replaceTests takes a new selection. What the screen has seen of a test stays
// where the entry knows less.
func (m *model) replaceTests(entries []pipeline.Entry, outdated func(pipeline.Entry) bool) {
	before := m.tests
	m.tree = newTree(entries)
	for id, test := range m.tests {
		entry := test.result
		if old := before[id]; old != nil {
			if test.running = old.running; test.declared == nil {
				test.declared = old.declared // Only a listing has them.
			}
			if m.recent[id] || !hasVerdict(entry.Status) {
				old.result.File, old.result.Line = entry.File, entry.Line
				m.record(test, old.result)
				test.outdated = !m.recent[id]
				continue
			}
		}
		test.outdated = outdated(entry)
	}
	m.arrange()
}

func (m *model) step(l lane, e event.Event) {
	if m.runs[l] == nil {
		m.runs[l] = &progress{}
	}
	run := m.runs[l]
	switch e := e.(type) {
	case event.Planned:
		run.total, run.seed = e.Total, e.Seed
	case event.Building:
		run.building = e.Packages
	case event.Started:
		if test := m.tests[e.ID]; test != nil {
			test.running[l] = true
		}
	case event.Counted:
		if run.total += e.More; m.tests[e.ID] != nil {
			m.tests[e.ID].running[l] = false
		}
	case event.Finished:
		run.done++
		if test := m.tests[e.Test.ID]; test != nil {
			test.running[l] = false
			m.record(test, pipeline.Entry{Test: e.Test, Seed: run.seed})
			m.recent[test.key] = l == asked && hasVerdict(e.Test.Status)
			if m.query != "" {
				m.arrange() // Its cases come from its result.
			}
		}
	case event.Diagnosed:
		if e.Diagnostic.Code != event.Interrupted && !slices.Contains(m.problems[l], e.Diagnostic) {
			m.problems[l] = append(m.problems[l], e.Diagnostic)
		}
	}
}

func (m *model) takeAnswer(n answered) {
	m.end(n.lane)
	m.outcome, m.notice = m.sumUp(n.summary, n.elapsed), ""
	if m.problems[n.lane] = n.summary.Diagnostics; n.lane == asked {
		return
	}
	// Watch answers for the whole selection, unless it could not even be planned.
	m.problems[asked] = nil
	if len(n.summary.Tests) == 0 && slices.ContainsFunc(n.summary.Diagnostics, func(d event.Diagnostic) bool { return d.IsError() && d.Code != event.NoTests }) {
		return
	}
	entries := make([]pipeline.Entry, len(n.summary.Tests))
	for i, test := range n.summary.Tests {
		entries[i] = pipeline.Entry{Test: test, Seed: n.summary.Seed}
	}
	m.replaceTests(entries, func(pipeline.Entry) bool { return false })
}

func (m *model) end(l lane) {
	m.runs[l] = nil
	for _, test := range m.tests {
		test.running[l] = false
	}
}

// diagnostics returns those of both lanes, each once, errors first.
func (m *model) diagnostics() []event.Diagnostic {
	var errs, others []event.Diagnostic
	seen := map[event.Diagnostic]bool{}
	for _, d := range slices.Concat(m.problems[:]...) {
		switch {
		case seen[d]:
		case d.IsError():
			errs = append(errs, d)
		default:
			others = append(others, d)
		}
		seen[d] = true
	}
	return append(errs, others...)
}
