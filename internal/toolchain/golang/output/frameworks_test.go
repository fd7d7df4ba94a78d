package output

import (
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestAFrameworksFailureIsPlacedInTheUsersCode(t *testing.T) {
	const rule = "\x1b[38;5;243m------------------------------\x1b[0m\n"
	for name, c := range map[string]struct {
		printed string
		code    event.Code
		line    int
		message string
	}{
		"two specs": {
			"Running Suite: G - /m\n" + rule + "\x1b[38;5;9m• [FAILED] [0.000 seconds]\x1b[0m\nprice [It] is two\n/m/a_test.go:13\n\n" +
				"  Timeline >>\n  [FAILED] in [It] - /m/a_test.go:14 @ 01/01/00 00:00:00\n  << Timeline\n\n" +
				"  [FAILED] Expected\n      3\n  to equal\n      2\n  In [It] at: /m/a_test.go:14 @ 01/01/00 00:00:00\n" + rule +
				"• [FAILED] [0.000 seconds]\nprice [It] is odd\n/m/a_test.go:20\n\n  [FAILED] no\n  In [It] at: /m/a_test.go:21 @ 01/01/00 00:00:00\n" + rule,
			event.AssertionFailed, 14, "price [It] is two\nExpected\n    3\nto equal\n    2",
		},
		"a spec that panics": {
			"Running Suite: G - /m\n" + rule + "• [PANICKED] [0.000 seconds]\nprice [It] is two\n/m/a_test.go:13\n\n" +
				"  [PANICKED] Test Panicked\n  In [It] at: /go/src/runtime/panic.go:262 @ 01/01/00 00:00:00\n\n  nil map\n\n" +
				"  Full Stack Trace\n    m.init.func1.1()\n    \t/m/a_test.go:15 +0x2\n" + rule,
			event.Fault, 15, "price [It] is two\npanic: nil map",
		},
		"a suite method that panics": {
			"    panic.go:262: test panicked: nil map\n        goroutine 7 [running]:\n        m.recoverer()\n        \t/m/a_test.go:2 +0x5e\n" +
				"        panic({0x1, 0x2})\n        \t/go/src/runtime/panic.go:783 +0x132\n        m.(*Shop).TestNew(0x0)\n        \t/m/a_test.go:5 +0x2\n",
			event.Fault, 5, "test panicked: nil map",
		},
	} {
		printed := "\x16=== RUN   TestA\n" + c.printed + "\x16--- FAIL: TestA (0.00s)\n\x16FAIL\n"
		v := Read(Process{Output: []byte(printed), Tests: []string{"TestA"}, ExitCode: 1, Root: "/m"})[0].Verdict
		if name == "two specs" && (len(v.Subtests) != 2 || v.Subtests[1].Name != "TestA/price_is_odd" || v.Subtests[1].Failure.Line != 21 || v.Subtests[1].Failure.Spec.Line != 20) {
			t.Errorf("the second spec is not a subtest with its places: %+v", v.Subtests)
		}
		f := v.Failure
		if f == nil || f.Code != c.code || f.File != "a_test.go" || f.Line != c.line || f.Message != c.message {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}
