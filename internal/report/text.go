package report

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

const (
	// frameEvery is also the wait for the first frame: a run that ends sooner
	// draws none.
	frameEvery    = 80 * time.Millisecond
	progressEvery = 10 * time.Second
	slowMS        = 1000
)

// Text is the report that people read. Its methods take paths relative to the
// workspace's root and are safe for concurrent use. After Summary or Stop it
// writes nothing unasked, and the next event begins another run.
type Text struct {
	w io.Writer
	// size is nil unless w is a terminal that can be redrawn.
	size func() (columns, rows int)

	mu sync.Mutex
	// page holds what is yet to be written for good.
	page page
	// run is nil between runs.
	run *progress
	// frame is the live region now on the screen.
	frame string
	// shown has the diagnostics that the last run's ending printed.
	shown map[event.Diagnostic]bool
}

// NewText reports to w: with live progress and colour if w is a terminal
// outside CI, else in plain lines. NO_COLOR turns off colour only.
func NewText(w io.Writer, o Options) *Text {
	t := &Text{w: w, page: page{Options: o}}
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return t
	}
	live, colour := abilities(os.Getenv)
	t.page.colour = colour
	if live {
		fd := int(file.Fd())
		t.size = func() (int, int) {
			columns, rows, err := term.GetSize(fd)
			if err != nil || columns <= 0 || rows <= 0 {
				return 80, 24
			}
			return columns, rows
		}
	}
	return t
}

// abilities says what the environment allows on a terminal.
func abilities(getenv func(string) string) (live, colour bool) {
	ci := getenv("CI")
	live = (ci == "" || ci == "0" || ci == "false") && getenv("TERM") != "dumb"
	return live, live && getenv("NO_COLOR") == ""
}

// Start shows progress ahead of the first event, while a run is being planned.
// It is optional: any event starts a run too. Summary or Stop must follow.
func (t *Text) Start() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.start()
}

func (t *Text) start() {
	if t.run != nil {
		return
	}
	run := &progress{began: time.Now(), running: map[string]time.Time{}}
	t.run, t.shown = run, nil
	every := progressEvery
	if t.size != nil {
		every = frameEvery
	}
	run.timer = time.AfterFunc(every, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.run == run {
			t.tick()
			run.timer.Reset(every)
		}
	})
}

func (t *Text) tick() {
	if t.size == nil {
		t.run.logLine(&t.page)
		t.flush("")
		return
	}
	columns, rows := t.size()
	t.flush(region(&t.page, t.run.rows(t.page.Options), columns, rows))
}

// Event takes one step of a run. Diagnostics are held until the run ends, so
// that each is printed once, where it will be seen.
func (t *Text) Event(e event.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.start()
	t.run.apply(e)
	switch e := e.(type) {
	case event.Printed:
		if t.run.live != e.Test.ID {
			t.page.line(t.page.paint(cyan, "run"), "   ", printable.Line(e.Test.ID))
		}
		t.run.live = e.Test.ID
		t.page.quoted([]string{strings.TrimSuffix(printable.Clean(e.Text), "\n")})
	case event.Finished:
		if test := &e.Test; t.page.Verbose {
			t.page.verbose(test, t.run.live == test.ID)
		} else if t.size == nil && !test.Cached && (test.Status == event.Failed || test.DurationMS > slowMS) {
			t.page.heading(test, test.Verdict)
		}
	default:
		return
	}
	// On a terminal the next frame carries the text, which spares a flicker.
	if t.size == nil {
		t.flush("")
	}
}

// Summary ends live output and prints the run's result, failures last.
func (t *Text) Summary(s event.Summary, elapsed time.Duration) {
	t.print(func(p *page) {
		s.Diagnostics = t.end(s.Diagnostics)
		p.summary(s, elapsed)
	})
}

// Stop ends live output with no summary. It prints the diagnostics that were
// held for one, and does nothing between runs.
func (t *Text) Stop() {
	t.print(func(p *page) {
		if t.run == nil {
			return
		}
		for _, d := range t.end(nil) {
			p.diagnostic(d)
		}
	})
}

// end stops the run and returns its held diagnostics and more, each once.
func (t *Text) end(more []event.Diagnostic) []event.Diagnostic {
	var all []event.Diagnostic
	if t.run != nil {
		t.run.timer.Stop()
		all, t.run = t.run.diagnostics, nil
	}
	t.shown = map[event.Diagnostic]bool{}
	var distinct []event.Diagnostic
	for _, d := range append(all, more...) {
		if !t.shown[d] {
			t.shown[d] = true
			distinct = append(distinct, d)
		}
	}
	return distinct
}

// Diagnostic prints d now, unless the run that just ended already did.
func (t *Text) Diagnostic(d event.Diagnostic) {
	t.print(func(p *page) {
		if !t.shown[d] {
			p.diagnostic(d)
		}
		delete(t.shown, d)
	})
}

// List prints one line a test, with its last result if it has one.
func (t *Text) List(tests []event.Test) { t.print(func(p *page) { p.list(tests) }) }

// Show prints all that is known of a test's last run, with nothing left out.
func (t *Text) Show(test event.Test, seed int64) { t.print(func(p *page) { p.show(&test, seed) }) }

// Why prints why a test will run or is cached.
func (t *Text) Why(e event.Explanation) { t.print(func(p *page) { p.why(e) }) }

// Doctor prints what the machine offers and how to mend what it lacks.
func (t *Text) Doctor(checks []event.Check) { t.print(func(p *page) { p.doctor(checks) }) }

func (t *Text) print(write func(*page)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	write(&t.page)
	t.flush("")
}

// flush writes the page, and puts frame in place of the live region.
func (t *Text) flush(frame string) {
	if t.page.Len() == 0 && frame == t.frame {
		return
	}
	erase := ""
	if t.frame != "" {
		erase = eraseRegion
	}
	// A reader that went away must not fail the run; the exit code still tells.
	_, _ = io.WriteString(t.w, erase+defuse(t.page.String())+frame)
	t.page.follows = t.page.follows || t.page.Len() > 0
	t.page.Reset()
	t.frame = frame
}
