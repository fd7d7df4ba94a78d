package tui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/toolchain"
)

// screen is a model with a note of what it asked for.
type screen struct {
	*model
	t        testing.TB
	requests []pipeline.Request
	watches  []bool
	stopped  bool
}

func entry(file, name string, line int, status event.Status) pipeline.Entry {
	folder, _, _ := strings.Cut(file, "/")
	e := pipeline.Entry{Test: event.Test{ID: "./" + folder + ":" + name, File: file, Line: line, Cached: status == event.Passed}}
	if e.Name, e.Status = name, status; status == event.Failed {
		e.Failure = &event.Failure{Code: event.AssertionFailed, Message: "got 2, want 3", File: file, Line: line + 1}
	}
	return e
}

func shop() []pipeline.Entry {
	return []pipeline.Entry{
		entry("store/save_test.go", "TestSave", 5, ""),
		entry("cart/cart_test.go", "TestTotal", 20, event.Failed),
		entry("cart/cart_test.go", "TestAdd", 10, event.Passed),
		entry("cart/tax_test.go", "TestWaffleTax", 3, event.Passed),
	}
}

func open(t testing.TB, o Options, entries []pipeline.Entry) *screen {
	s := &screen{t: t}
	o.Report = report.Options{Root: "/shop", Dir: "/shop", RunDir: "/shop"}
	s.model = newModel(o, controls{
		stop:       func() { s.stopped = true },
		run:        func(r pipeline.Request) { s.requests = append(s.requests, r) },
		watch:      func(on bool) { s.watches = append(s.watches, on) },
		withOutput: func(test event.Test) event.Test { return test },
	}, palette{colour: true})
	s.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	s.tell(listed{entries: entries})
	return s
}

func (s *screen) tell(all ...news) { s.Update(batch(all)) }

func (s *screen) hit(codes ...rune) {
	for _, code := range codes {
		key := tea.KeyPressMsg{Code: code}
		if unicode.IsPrint(code) {
			key.Text = string(code)
		}
		if cmd := s.press(key); cmd != nil {
			s.Update(cmd())
		}
	}
}

func (s *screen) text() string { return ansi.Strip(s.View().Content) }

// shows checks that the texts are on the screen in that order.
func (s *screen) shows(texts ...string) {
	s.t.Helper()
	rest := s.text()
	for _, text := range texts {
		var ok bool
		if _, rest, ok = strings.Cut(rest, text); !ok {
			s.t.Fatalf("%q is not in its place:\n%s", text, s.text())
		}
	}
}

func (s *screen) hides(text string) {
	s.t.Helper()
	if strings.Contains(s.text(), text) {
		s.t.Fatalf("%q is on the screen:\n%s", text, s.text())
	}
}

func (s *screen) ran(targets ...string) {
	s.t.Helper()
	if len(s.requests) != 1 || !slices.Equal(s.requests[0].Targets, targets) {
		s.t.Fatalf("asked for %+v, want one run of %q", s.requests, targets)
	}
	s.requests = nil
}

func TestListsByFolderAndFileInSourceOrder(t *testing.T) {
	s := open(t, Options{}, shop())
	s.shows("✗ 1  ✓ 2  · 1", "cart/", "cart_test.go", "✓ TestAdd", "✗ TestTotal  got 2, want 3", "tax_test.go", "store/", "· TestSave")
	if len(s.requests)+len(s.watches) > 0 {
		t.Error("something ran unasked")
	}
}

func TestEnterRunsWhatIsUnderTheCursor(t *testing.T) {
	s := open(t, Options{}, shop())
	s.hit(tea.KeyEnter)
	s.ran("/shop/cart/cart_test.go", "/shop/cart/tax_test.go")
	s.hit(tea.KeyDown, tea.KeyEnter)
	s.ran("/shop/cart/cart_test.go")
	s.hit(tea.KeyDown, tea.KeyEnter)
	s.ran("./cart:TestAdd")
	s.hit([]rune("total")...)
	s.hit(tea.KeyHome, tea.KeyEnter)
	s.ran("./cart:TestTotal")
}

func TestRunsStayWithinTheCommandLine(t *testing.T) {
	s := open(t, Options{Request: pipeline.Request{Targets: []string{"TestAdd"}, Retries: 2}}, shop()[2:3])
	s.hit(tea.KeyEnter)
	s.ran("./cart:TestAdd")
	if s.hit('f'); !s.requests[0].Failed || s.requests[0].Retries != 2 {
		t.Errorf("f asked for %+v", s.requests[0])
	}
	s.ran("TestAdd")
}

func TestBoundLettersAreLettersInASearch(t *testing.T) {
	for _, keys := range []string{"/waff", "tax waff"} {
		s := open(t, Options{}, shop())
		s.hit([]rune(keys)...)
		s.shows("❯", "TestWaffleTax", "/"+strings.TrimPrefix(keys, "/"))
		s.hides("TestAdd")
		s.hit(tea.KeyEnter)
		s.ran("./cart:TestWaffleTax")
		s.hit('a')
		s.ran()
		s.hit(tea.KeyEscape)
		s.shows("TestAdd", "❯", "TestWaffleTax")
	}
}

func TestASearchWithNoMatchRunsNothing(t *testing.T) {
	s := open(t, Options{}, shop())
	s.hit('é', tea.KeyTab, tea.KeyLeft, tea.KeyRight, tea.KeyEnd, tea.KeyEnter)
	s.shows("no test matches")
	if s.hit(tea.KeyBackspace); len(s.requests) > 0 {
		t.Errorf("asked for %+v", s.requests)
	}
	s.shows("TestAdd")
}

func TestTabOpensFoldsOnTheWayToAFailure(t *testing.T) {
	s := open(t, Options{}, shop())
	s.hit(tea.KeyLeft)
	s.hides("TestTotal")
	s.hit(tea.KeyTab, tea.KeyTab)
	s.shows("❯     ✗ TestTotal", "cart/cart_test.go:21")
}

func TestShowsProgressAndKeepsVerdictsOfAStoppedRun(t *testing.T) {
	s := open(t, Options{}, shop())
	s.tell(began{}, stepped{asked, event.Planned{Total: 4}}, stepped{asked, event.Building{Packages: []string{"./store"}}},
		stepped{asked, event.Started{ID: "./cart:TestAdd"}}, stepped{asked, event.Finished{Test: entry("store/save_test.go", "TestSave", 5, event.Passed).Test}})
	s.shows("⠋ TestAdd", "✓ TestSave", "1/4", "building ./store")
	if s.hit(tea.KeyEscape); !s.stopped {
		t.Error("esc did not stop the run")
	}
	s.tell(stepped{asked, event.Finished{Test: entry("cart/cart_test.go", "TestTotal", 20, event.NotRun).Test}}, abandoned{asked})
	s.shows("✗ 1  ✓ 3", "✓ TestAdd", "✗ TestTotal", "stopped")
}

func TestWatchAnswersReplaceTheListAndTheErrors(t *testing.T) {
	s := open(t, Options{Watch: true}, shop())
	broken := event.Diagnostic{Code: event.BuildFailed, Severity: event.Error, Message: "undefined: y", File: "cart/cart.go", Line: 3}
	s.tell(answered{lane: watched, summary: event.Summary{Watch: &event.Watch{Event: event.Broke}, Diagnostics: []event.Diagnostic{broken}}})
	s.shows("watch on", "✗ TestTotal", "error cart/cart.go:3  undefined: y")
	s.hit('!')
	s.shows("errors and notices", "build.failed")
	s.hit(tea.KeyEscape)
	added := entry("cart/cart_test.go", "TestNew", 1, event.Passed).Test
	s.tell(answered{lane: watched, summary: event.Summary{Watch: &event.Watch{Event: event.ErrorsFixed, Changed: []string{"cart/cart.go"}}, Tests: []event.Test{added}}})
	s.shows("✓ TestNew", "errors fixed", "cart/cart.go changed")
	s.hides("undefined")
	s.hides("TestTotal")
	if s.hit('w'); !slices.Equal(s.watches, []bool{true, false}) {
		t.Errorf("watch was set to %v", s.watches)
	}
}

func TestWatchIsRefusedWithWrite(t *testing.T) {
	s := open(t, Options{Request: pipeline.Request{Write: true}}, shop())
	s.hit('w')
	s.shows("watch off", "--write")
}

func TestTheReportScrolls(t *testing.T) {
	entries := shop()
	entries[1].Output = "first\n" + strings.Repeat("more\n", 100)
	entries[1].Hints = []event.Hint{{Code: event.HintNetwork, Message: "it dialled out", Help: "set network = true"}}
	s := open(t, Options{}, entries)
	s.hit(tea.KeyTab)
	s.shows("hint: it dialled out", "set network = true")
	s.hit(tea.KeyRight)
	s.shows("FAIL  ./cart:TestTotal", "first")
	s.hit(tea.KeyEnd)
	s.shows("got 2, want 3", "rerun: assay test ./cart:TestTotal")
	s.hides("first")
	s.hit(tea.KeyEscape)
	s.shows("TestAdd")
}

// hostile has foreign text in every place that the screen shows.
func hostile(t *testing.T) *screen {
	const text = "日本\x1b[2J\x1b]0;title\a\x1b[41m\u009b1m\r\b\u202e\xff\x1b"
	e := entry(text+"/"+text+"_test.go", "Test"+text, 1, event.Failed)
	e.Output, e.Reason, e.Failure.Message, e.Failure.Expected, e.Failure.Actual = text, text, text, new(text), new(text)
	e.Hints = []event.Hint{{Message: text, Help: text}}
	s := open(t, Options{}, append(shop(), e))
	s.tell(stepped{asked, event.Planned{Total: 1}}, stepped{asked, event.Building{Packages: []string{text}}},
		stepped{asked, event.Diagnosed{Diagnostic: event.Warnf(event.NotCached, "%s", text).WithHelp(text)}})
	s.Update(tea.PasteMsg{Content: text[:len("日本\x1b[2J")]})
	s.hit(tea.KeyEnter)
	return s
}

// eachView visits the list and each pager.
func eachView(s *screen, visit func()) {
	visit()
	for _, key := range []rune{tea.KeyRight, '!', '?'} {
		s.hit(key)
		visit()
		s.hit(tea.KeyEscape)
	}
}

func TestForeignTextCannotInjectEscapes(t *testing.T) {
	for colour, own := range map[bool]string{true: `\x1b\[([127]|3[1236])?m`, false: `\x1b\[[127]?m`} {
		s := hostile(t)
		s.colour = colour
		eachView(s, func() {
			rest := regexp.MustCompile(own+`|\n`).ReplaceAllString(s.View().Content, "")
			if strings.ContainsFunc(rest, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
				t.Errorf("with colour %v: %q", colour, rest)
			}
		})
	}
}

func TestEverySizeIsFilledAndNoMore(t *testing.T) {
	s := hostile(t)
	eachView(s, func() {
		for _, width := range []int{0, 1, 2, 3, 10, 29, 30, 40, 200} {
			for height := range 30 {
				s.Update(tea.WindowSizeMsg{Width: width, Height: height})
				lines := strings.Split(s.View().Content, "\n")
				if width > 0 && len(lines) != max(1, height) || slices.ContainsFunc(lines, func(l string) bool { return ansi.StringWidth(l) > width }) {
					t.Fatalf("at %dx%d:\n%s", width, height, s.text())
				}
				if s.pager == nil && width > 2 && height > 0 {
					s.shows("❯")
				}
			}
		}
	})
}

func many(count int) []pipeline.Entry {
	entries := make([]pipeline.Entry, count)
	for i := range entries {
		entries[i] = entry(fmt.Sprintf("p%03d/f%d_test.go", i/100, i/20%5), fmt.Sprintf("TestN%05d", i), i, event.Passed)
	}
	return entries
}

func TestAFrameCostsNoMoreWithManyTests(t *testing.T) {
	cost := func(count int) float64 {
		s := open(t, Options{}, many(count))
		s.hit(tea.KeyEnd)
		s.shows(fmt.Sprintf("❯     ✓ TestN%05d", count-1))
		return testing.AllocsPerRun(5, func() { s.View() })
	}
	if few, all := cost(100), cost(10_000); all > few*1.5 {
		t.Errorf("a frame takes %v allocations with 10,000 tests and %v with 100", all, few)
	}
}

func BenchmarkSearchKeyAmong10000Tests(b *testing.B) {
	s := open(b, Options{}, many(10_000))
	for b.Loop() {
		s.find("testn0")
		s.View()
	}
}

func TestASearchFindsAndRunsCases(t *testing.T) {
	entries := shop()
	entries[1].Subtests = []event.Verdict{{Name: "TestTotal/empty_basket", Status: event.Failed}}
	entries[0].Cases = []toolchain.Case{{Name: "keeps_the_row"}}
	s := open(t, Options{}, entries)
	s.hides("empty_basket")
	s.hit([]rune("basket")...)
	s.shows("TestTotal", "✗ empty_basket")
	s.hit(tea.KeyEnter)
	s.ran("./cart:TestTotal/empty_basket")
	s.hit(tea.KeyEscape)
	s.hit([]rune("row")...)
	s.hit(tea.KeyHome, tea.KeyEnter)
	s.ran("./store:TestSave/keeps_the_row")
}
