package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

func render(o Options, use func(*Text)) string {
	var b strings.Builder
	use(NewText(&b, o))
	return b.String()
}

func play(s event.Summary) func(*Text) {
	return func(t *Text) {
		t.Event(event.Planned{Total: s.Counts.Total, Cached: s.Counts.Cached})
		for _, d := range s.Diagnostics {
			t.Event(event.Diagnosed{Diagnostic: d})
		}
		for _, test := range s.Tests {
			t.Event(event.Finished{Test: test})
		}
		t.Summary(s, 2200*time.Millisecond)
	}
}

func queries(t *Text) {
	fresh := sample("./cart:TestNew", "")
	fresh.Reason, fresh.Kind = "never run", ""
	t.List(append(cachedRun(1, 1).Tests, saveTest(), fresh))
	t.Why(event.Explanation{ID: "./store:TestSave", Reason: "store.Save changed", LastStatus: event.Failed, LastReason: "never run"})
	t.Why(event.Explanation{ID: "./p0:Test0", Cached: true, LastStatus: event.Passed, Inputs: []string{"12 functions", "p0/testdata/in.txt"}})
	t.Doctor([]event.Check{
		{Name: "go", Severity: event.Info, Message: "go1.26"},
		{Name: "sandbox", Severity: event.Warning, Message: "observed\nno user namespaces", Help: "allow them"},
	})
}

func TestSnapshots(t *testing.T) {
	verbose, inside := atRoot, atRoot
	verbose.Verbose, inside.Dir = true, atRoot.Root+"/cart"
	for name, got := range map[string]string{
		"mixed":   render(atRoot, play(mixedRun())),
		"cached":  render(atRoot, play(cachedRun(100, 100))),
		"verbose": render(verbose, play(summarise(append(cachedRun(1, 1).Tests, saveTest())))),
		"inside":  render(inside, play(summarise([]event.Test{saveTest()}))),
		"stopped": render(atRoot, play(summarise([]event.Test{sample(".:TestA", event.NotRun)}, event.Errorf(event.Interrupted, "interrupted")))),
		"show":    render(atRoot, func(t *Text) { t.Show(tableTest(), 7) }),
		"queries": render(atRoot, queries),
	} {
		snapshot(t, name, got)
	}
}

func TestForeignTextStaysText(t *testing.T) {
	s := hostileRun()
	got := render(Options{Verbose: true}, func(t *Text) {
		play(s)(t)
		t.List(s.Tests)
		for _, test := range s.Tests {
			t.Show(test, 1)
		}
		t.Why(event.Explanation{ID: hostile, Reason: hostile, LastStatus: hostile, LastReason: hostile, Inputs: []string{hostile}})
		t.Doctor([]event.Check{{Name: hostile, Message: hostile, Help: hostile}})
	})
	for line := range strings.SplitSeq(got, "\n") {
		if !printable.IsPlain(line) {
			t.Errorf("a control character got through: %q", line)
		}
	}
	if got, want := printable.Clean(hostile), `red \x00\r\xff\u009b\u202e\uffff <&]]> 100%\x1b`; got != want {
		t.Errorf("clean gave %s, want %s", got, want)
	}
}

func TestSummaryIsBoundedAndShowIsNot(t *testing.T) {
	long := strings.Repeat("é", 5000)
	test := failing("./a:TestA", nil, strings.Repeat("noise\n", 5000)+long+"\n")
	for i := range 200 {
		f := assertion("a/a_test.go", i+1, strings.Repeat("more\n", 100))
		f.Expected, f.Actual = new(long+"left"), new(long+"right")
		test.Subtests = append(test.Subtests, event.Verdict{Name: fmt.Sprint("TestA/", i), Status: event.Failed, Failure: f})
	}
	got := render(atRoot, play(summarise([]event.Test{test})))
	if len(got) > 30_000 {
		t.Errorf("the summary has %d bytes", len(got))
	}
	for _, want := range []string{"200 failures", "TestA/199  a/a_test.go:200: more", "assay show ./a:TestA", "éleft", "éright"} {
		if !strings.Contains(got, want) {
			t.Errorf("the summary lacks %q", want)
		}
	}
	got = render(atRoot, func(t *Text) { t.Show(test, 1) })
	if strings.Count(got, "noise") != 5000 || strings.Count(got, long) != 401 {
		t.Error("show left something out")
	}
}

func TestOutputKeepsWhatTheFailureDoesNotSay(t *testing.T) {
	f := assertion("a/a_test.go", 9, "ids: Not equal")
	f.Expected, f.Actual = new("1"), new("2")
	const testify = "    a_test.go:9: \n        \tError Trace:\t/src/a/a_test.go:9\n        \tError:      \tNot equal: \n" +
		"        \t            \texpected: 1\n        \t            \tactual  : 2\n        \tTest:       \tTestA\n        \tMessages:   \tids\n"
	for output, want := range map[string][]string{
		testify:                           nil,
		testify + "    a_test.go:9: 2\n":  {"a_test.go:9: 2"},
		testify + "    a_test.go:10: 1\n": {"a_test.go:10: 1"},
		"    a_test.go:9: other\n":        {"a_test.go:9: other"},
	} {
		if got := unsaid(output, []event.Verdict{{Failure: f}}); !slices.Equal(got, want) {
			t.Errorf("of %q kept %q, want %q", output, got, want)
		}
	}
}

func TestDifferentFailuresAreNotFolded(t *testing.T) {
	var tests []event.Test
	for i := range 2 * 4 {
		tests = append(tests, failing(fmt.Sprint("./a:Test", i), assertion("a/check.go", 5, fmt.Sprint("got ", i)), ""))
	}
	if got := render(atRoot, play(summarise(tests))); strings.Count(got, "rerun:") != len(tests) {
		t.Errorf("a failure is missing:\n%s", got)
	}
}

func TestStopPrintsAHeldDiagnosticOnce(t *testing.T) {
	d := event.Errorf(event.BuildFailed, "undefined: x")
	got := render(atRoot, func(t *Text) {
		t.Event(event.Diagnosed{Diagnostic: d})
		t.Stop()
		t.Stop()
		t.Diagnostic(d)
	})
	if want := "error undefined: x  build.failed\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAlignLosesNoLine(t *testing.T) {
	many := strings.Repeat("ab", 1000)
	for _, pair := range [][2]string{{"", "ab"}, {"ab", ""}, {"aa", "a"}, {"abcabba", "cbabac"}, {"x" + many + "x", "y" + many}} {
		sides := map[byte]string{}
		for _, edit := range align(strings.Split(pair[0], ""), strings.Split(pair[1], "")) {
			for _, sign := range []byte("-+") {
				if edit[0] == sign || edit[0] == ' ' {
					sides[sign] += edit[1:]
				}
			}
		}
		if sides['-'] != pair[0] || sides['+'] != pair[1] {
			t.Errorf("%q became %q", pair, sides)
		}
	}
}

func BenchmarkTenThousandCached(b *testing.B) {
	run := play(cachedRun(100, 100))
	for b.Loop() {
		run(NewText(io.Discard, atRoot))
	}
}

func TestFailuresThatAreAlikeAreOneBlock(t *testing.T) {
	var tests []event.Test
	for _, word := range []string{"red", "pink", "gold"} {
		test := failing("./a:Test"+word, assertion("a/a_test.go", 9, "no such colour"), "word = "+word+"\n")
		tests = append(tests, test)
	}
	if got := render(atRoot, play(summarise(tests))); strings.Count(got, "no such colour") != 3 {
		t.Errorf("Go tests with other output were joined:\n%s", got)
	}
	for i := range tests {
		tests[i].Tool = "pytest"
	}
	if got := render(atRoot, play(summarise(tests))); strings.Count(got, "no such colour") != 1 || !strings.Contains(got, "2 more failed the same way") {
		t.Errorf("they are not one block with a count:\n%s", got)
	}
}
