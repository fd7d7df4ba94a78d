package output_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

func TestVerdicts(t *testing.T) {
	plain.check(t, []scenario{
		{"TestSkip TestFail TestPassToo TestPass TestSkipNow Example_right", "", `
			TestSkip skipped "needs a\nprinter"
			TestFail failed assertion_failed: got 2 rows, want 1 @fail
			TestPassToo passed
			TestPass passed
			TestSkipNow skipped
			Example_right passed`},
		{"TestLookalike", "", `
			TestLookalike passed`},
		{"TestNested", "", `
			TestNested failed assertion_failed: odd @odd
			  TestNested/a passed
			    TestNested/a/b passed
			  TestNested/a/c skipped "later"
			  TestNested/ü_(1s):_\x16 failed assertion_failed: odd @odd
			  TestNested/#00 failed assertion_failed: second`},
		{"TestPausedPrefix", "", `
			TestPausedPrefix passed
			  TestPausedPrefix/a passed
			  TestPausedPrefix/a/b passed`},
		{"TestInterleaved", "", `
			TestInterleaved failed assertion_failed: from a @a
			  TestInterleaved/a failed assertion_failed: from a @a
			  TestInterleaved/b skipped "from b"`},
		{"TestFailsSecondTime", "-test.count=3", `
			TestFailsSecondTime failed assertion_failed: second run @second`},
		{"TestPassesSecondTime", "-test.count=3", `
			TestPassesSecondTime passed`},
		{"FuzzSeeds", "", `
			FuzzSeeds failed assertion_failed: bad seed @seed
			  FuzzSeeds/seed#0 passed
			  FuzzSeeds/seed#1 failed assertion_failed: bad seed @seed`},
		{"TestFail", "-test.fullpath", `
			TestFail failed assertion_failed: got 2 rows, want 1 @fail`},
		{"TestFail TestLast", "-test.failfast", `
			TestFail failed assertion_failed: got 2 rows, want 1 @fail
			TestLast not_run fault: did not start: its process ended when TestFail failed`},
		{"TestPass TestAbsent", "", `
			TestPass passed
			TestAbsent not_run not_started: the process exited with status 0 without starting the test`},
		{"TestHelper TestAfterPartialLine TestParentAndChild", "", `
			TestHelper failed assertion_failed: 3 is odd @helper
			TestAfterPartialLine failed assertion_failed: broken @partial
			TestParentAndChild failed assertion_failed: from the parent @parent
			  TestParentAndChild/child failed assertion_failed: from the child`},
	})
}

func TestEndsInTestMain(t *testing.T) {
	plain.check(t, []scenario{
		{"TestPass", "MAIN=return-early", `
			TestPass not_run not_started: the process exited with status 0 without starting the test`},
		{"TestPass TestSkip", "MAIN=init-panic", `
			TestPass failed fault: panic: bad start @init
			TestSkip failed fault: panic: bad start @init`},
		{"TestPass", "MAIN=fatal-early", `
			TestPass failed fault: the process exited with status 1 before any test started`},
		{"TestPass TestSkip", "MAIN=leak", `
			TestPass failed fault: the process exited with status 1 after the tests finished @leak
			TestSkip failed fault: the process exited with status 1 after the tests finished @leak`},
		{"TestPass TestFail", "MAIN=exit-3", `
			TestPass failed fault: the process exited with status 3 after the tests finished
			TestFail failed assertion_failed: got 2 rows, want 1 @fail`},
		{"TestPass TestFail", "MAIN=panic-late", `
			TestPass failed fault: panic: bad teardown @teardown
			TestFail failed assertion_failed: got 2 rows, want 1 @fail`},
		{"TestPass", "MAIN=kill-late", `
			TestPass failed fault: the process was ended by a signal (killed) after the tests finished`},
		{"TestFail", "MAIN=swallow", `
			TestFail failed assertion_failed: got 2 rows, want 1 @fail`},
	})
}

func TestCrashes(t *testing.T) {
	const outOfRange = "fault: panic: runtime error: index out of range [0] with length 0 @first"
	plain.check(t, []scenario{
		{"TestPass TestPanic TestLast", "", `
			TestPass passed
			TestPanic failed ` + outOfRange + `
			TestLast not_run fault: did not start: its process ended when TestPanic failed`},
		{"TestPanic", "GOTRACEBACK=system", `
			TestPanic failed ` + outOfRange},
		{"TestPass TestPanic", "GOTRACEBACK=none", `
			TestPass passed
			TestPanic failed fault: panic: runtime error: index out of range [0] with length 0`},
		{"TestPanicInSubtest", "", `
			TestPanicInSubtest failed fault: panic: two @inner
			  TestPanicInSubtest/fine passed
			  TestPanicInSubtest/outer failed fault: panic: two @inner
			    TestPanicInSubtest/outer/waits not_run
			    TestPanicInSubtest/outer/inner failed fault: panic: two @inner`},
		{"TestPanicAfterSubtest", "", `
			TestPanicAfterSubtest failed fault: panic: runtime error: invalid memory address or nil pointer dereference @first
			  TestPanicAfterSubtest/fails failed assertion_failed: plain`},
		{"TestFail TestPanicInCleanup", "", `
			TestFail failed assertion_failed: got 2 rows, want 1 @fail
			TestPanicInCleanup failed ` + outOfRange},
		{"TestFail TestFatalInCleanup", "", `
			TestFail failed assertion_failed: got 2 rows, want 1 @fail
			TestFatalInCleanup failed fault: fatal error: sync: unlock of unlocked mutex @cleanup`},
		{"TestPanicInGoroutine", "", `
			TestPanicInGoroutine failed fault: panic: in the background @background`},
		{"TestFail TestPanicInBubble", "", `
			TestFail failed assertion_failed: got 2 rows, want 1 @fail
			TestPanicInBubble failed fault: panic: in a bubble @bubble`},
		{"TestBystander TestParallelPanic", "", `
			TestBystander not_run fault: did not finish: its process ended when TestParallelPanic failed
			TestParallelPanic failed fault: panic: in parallel @parallel`},
		{"TestBystander TestParallelFatal", "", `
			TestBystander not_run fault: did not finish: its process ended when TestParallelFatal failed
			TestParallelFatal failed fault: fatal error: sync: unlock of unlocked mutex @unlock`},
		{"TestLeavesGoroutine TestReleases", "", `
			TestLeavesGoroutine failed fault: panic: left behind @left
			TestReleases not_run fault: did not finish: its process ended when TestLeavesGoroutine failed`},
		{"TestOverflow", "", `
			TestOverflow failed fault: fatal error: stack overflow @recurse`},
		{"TestGoexit", "", `
			TestGoexit failed fault: panic: test executed panic(nil) or runtime.Goexit @goexit`},
		{"TestExitZero", "", `
			TestExitZero failed fault: panic: unexpected call to os.Exit(0) during test @exit`},
		{"TestForgedPass TestLast", "", `
			TestForgedPass failed fault: the process exited with status 0 before the test finished
			TestLast not_run fault: did not start: its process ended when TestForgedPass failed`},
		{"TestLogFatal", "", `
			TestLogFatal failed fault: the process exited with status 1 before the test finished
			  TestLogFatal/sub failed fault: the process exited with status 1 before the test finished`},
		{"TestPrintsPanic TestExitTwo", "", `
			TestPrintsPanic passed
			TestExitTwo failed fault: the process exited with status 2 before the test finished`},
		{"TestPass TestKilled", "", `
			TestPass passed
			TestKilled failed fault: the process was ended by a signal (killed) before the test finished`},
		{"FuzzPanic", "", `
			FuzzPanic failed ` + outOfRange + `
			  FuzzPanic/seed#0 failed ` + outOfRange},
		{"TestPass Example_panic", "", `
			TestPass passed
			Example_panic failed ` + outOfRange},
	})
}

func TestTimeouts(t *testing.T) {
	const option, timeout = "-test.timeout=2s", "timeout: test timed out after 2s"
	plain.check(t, []scenario{
		{"TestPass TestWaitsItsTurn TestHangs TestLast", option, `
			TestPass passed
			TestWaitsItsTurn not_run fault: did not finish: its process ended when TestHangs failed
			TestHangs failed ` + timeout + ` @hang
			  TestHangs/fine passed
			  TestHangs/waits not_run
			  TestHangs/stuck failed ` + timeout + ` @hang
			TestLast not_run fault: did not start: its process ended when TestHangs failed`},
		{"TestBystander TestWaitsItsTurn", option, `
			TestBystander failed ` + timeout + ` @hang
			TestWaitsItsTurn passed`},
		{"TestHangsTwice", option, `
			TestHangsTwice failed ` + timeout + ` @hang
			  TestHangsTwice/a failed ` + timeout + `
			  TestHangsTwice/b failed ` + timeout},
		{"Example_hang", option, `
			Example_hang failed ` + timeout + ` @hang`},
		{"TestDeadlock", "-test.timeout=0", `
			TestDeadlock failed fault: fatal error: all goroutines are asleep - deadlock! @deadlock`},
	})
}

func TestKilledFromOutside(t *testing.T) {
	for _, c := range []struct{ tests, option, want string }{
		{"TestKilled", "", "TestKilled failed timeout: the process ran out of time and was killed before the test finished"},
		{"TestQuit", "", "TestQuit failed timeout: the process ran out of time and was killed before the test finished"},
		{"TestPass", "MAIN=kill-late", "TestPass failed timeout: the process ran out of time and was killed after the tests finished"},
		{"TestPass", "", "TestPass failed timeout: the process ran out of time and was killed after the tests finished"},
	} {
		p := plain.run(t, c.tests, strings.Fields(c.option)...)
		p.TimedOut = true
		if got := outline(output.Read(p)); !strings.HasPrefix(got, "\n"+c.want) {
			t.Errorf("got:%s\nwant:\n%s", got, c.want)
		}
	}
}

func TestOutputIsThatOfGoTestV(t *testing.T) {
	noise := regexp.MustCompile(`\(\d+\.\d+s\)|(?m)^(PASS|FAIL)\n`)
	for _, name := range []string{"TestPassToo", "TestFail", "TestSkip", "TestNested", "TestPausedPrefix", "FuzzSeeds", "Example_wrong"} {
		got := output.Read(plain.run(t, name, "MAIN=chatty"))[0].Output
		want := string(plain.run(t, name, "MAIN=chatty", "-test.v=true").Output)
		if diff := cmp.Diff(noise.ReplaceAllString(want, ""), noise.ReplaceAllString(got, "")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOutputGoesToItsTest(t *testing.T) {
	for _, c := range []struct {
		tests, option, text string
		want                []string
	}{
		{"TestPass TestFail", "", "a consequence", []string{"TestFail"}},
		{"TestBystander TestParallelFatal", "", "fatal error: sync", []string{"TestParallelFatal"}},
		{"TestLeavesGoroutine TestReleases", "", "panic: left behind", []string{"TestLeavesGoroutine"}},
		{"TestPass TestSkip", "MAIN=leak", "unexpected goroutines", []string{"TestPass", "TestSkip"}},
		{"TestPass TestSkip", "MAIN=return-early", "no docker", []string{"TestPass", "TestSkip"}},
		{"TestPass", "MAIN=return-early", "no docker", []string{"TestPass"}},
		{"TestPass", "MAIN=init-panic", "panic: bad start", []string{"TestPass"}},
		{"TestPass TestFail", "MAIN=chatty", "setting up", []string{"TestFail"}},
	} {
		var got []string
		for _, r := range output.Read(plain.run(t, c.tests, strings.Fields(c.option)...)) {
			for range strings.Count(r.Output, c.text) {
				got = append(got, r.Verdict.Name)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q is in the output of %v, want %v", c.text, got, c.want)
		}
	}
}

func TestCutOutput(t *testing.T) {
	p := plain.run(t, "TestFlood")
	from, to := bytes.Index(p.Output, []byte("flood 0")), bytes.Index(p.Output, []byte("flood 2"))
	notice := "\n[assay left out 99 bytes of output here]\n"
	kept := regexp.MustCompile("\x16.*\n").FindAll(p.Output[from:to], -1)
	p.Output = slices.Concat(p.Output[:from], []byte(notice), slices.Concat(kept...), p.Output[to:])
	results := output.Read(p)
	want := `
TestFlood failed assertion_failed: the test failed without a message
  TestFlood/0 passed
  TestFlood/1 failed assertion_failed: the test failed without a message
  TestFlood/2 failed assertion_failed: bad 2`
	if got := outline(results); got != want || !strings.Contains(results[0].Output, notice) {
		t.Errorf("got:%s\nwant:%s\nwith the notice in:\n%s", got, want, results[0].Output)
	}
}

func TestNoPrefixOfAPassIsAPass(t *testing.T) {
	p := plain.run(t, "TestPausedPrefix")
	whole := p.Output
	result := bytes.Index(whole, []byte("--- PASS: TestPausedPrefix "))
	for n := range result + bytes.IndexByte(whole[result:], '\n') + 1 {
		p.Output = whole[:n]
		if got := outline(output.Read(p)); strings.HasPrefix(got, "\nTestPausedPrefix passed") {
			t.Fatalf("passed on %q", p.Output)
		}
	}
}
