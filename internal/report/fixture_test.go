package report

import (
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

var update = flag.Bool("update", false, "rewrite the snapshots in testdata")

var atRoot = Options{Root: "/home/ada/shop", Dir: "/home/ada/shop"}

const hostile = "\x1b[31mred\x1b[0m\x1b]0;title\a\x1b[2J \x00\r\xff\u009b\u202e\uffff <&]]> 100%\x1b"

func snapshot(t *testing.T, name, got string) {
	t.Helper()
	file := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf("%s differs (-want +got); -update rewrites it:\n%s", file,
			strings.Join(diffLines(strings.Split(string(want), "\n"), strings.Split(got, "\n")), "\n"))
	}
}

func sample(id string, status event.Status) event.Test {
	pkg, name, _ := strings.Cut(id, ":")
	return event.Test{
		ID: id, Verdict: event.Verdict{Name: name, Status: status, DurationMS: 12},
		Tool: "go", File: path.Join(pkg, "a_test.go"), Line: 30, Kind: "unit", Where: "local",
	}
}

func failing(id string, f *event.Failure, output string) event.Test {
	test := sample(id, event.Failed)
	test.Failure, test.Output = f, output
	return test
}

func assertion(file string, line int, message string) *event.Failure {
	return &event.Failure{Code: event.AssertionFailed, Message: message, File: file, Line: line}
}

func summarise(tests []event.Test, diagnostics ...event.Diagnostic) event.Summary {
	s := event.Summary{
		Seed: 4127, Sandbox: "namespaces", Tests: tests, Diagnostics: diagnostics,
		Kinds: map[string]int{}, StagesMS: event.Stages{Plan: 9, Build: 640, Run: 1500},
	}
	for i := range tests {
		s.Counts.Add(&tests[i])
		s.Kinds[tests[i].Kind]++
	}
	return s
}

func cachedRun(packages, each int) event.Summary {
	var tests []event.Test
	for i := range packages * each {
		test := sample(fmt.Sprintf("./p%d:Test%d", i/each, i), event.Passed)
		test.Cached = true
		tests = append(tests, test)
	}
	return summarise(tests)
}

func saveTest() event.Test {
	f := assertion("store/a_test.go", 41, "got 2 rows, want 1")
	f.Source, f.Expected, f.Actual = "\t\tt.Errorf(\"got %d rows, want 1\", n)", new("1"), new("2")
	test := failing("./store:TestSave", f, "=== RUN   TestSave\n    a_test.go:33: connected\n"+
		"    a_test.go:41: got 2 rows, want 1\n--- FAIL: TestSave (0.01s)\n")
	test.Kind, test.Reason = "db", "store.Save changed"
	test.Hints = []event.Hint{{Code: event.HintVariable, Message: "it read REGION, which is not passed in", Help: "run with --env REGION"}}
	return test
}

func tableTest() event.Test {
	first := assertion("cart/a_test.go", 50, "wrong label")
	first.Expected, first.Actual = new("2 crème brûlées for 12.00"), new("2 crème brûlées for 12.50")
	second := assertion("cart/a_test.go", 55, "Total() mismatch")
	second.Diff = "  cart.Sum{\n- \tNet: 1,\n+ \tNet: 2,\n  }"
	test := failing("./cart:TestTotal", first, "    a_test.go:50: wrong label\n"+
		"    a_test.go:55: Total() mismatch (-want +got):\n          cart.Sum{\n        - \tNet: 1,\n        + \tNet: 2,\n          }\n")
	test.Subtests = []event.Verdict{
		{Name: "TestTotal/empty", Status: event.Passed},
		{Name: "TestTotal/two_(2)", Status: event.Failed, Failure: first},
		{Name: "TestTotal/tax", Status: event.Failed, Failure: second, Subtests: []event.Verdict{
			{Name: "TestTotal/tax/it's_20%", Status: event.Failed, Failure: second},
		}},
		{Name: "TestTotal/huge", Status: event.Skipped, SkipReason: "short mode"},
	}
	return test
}

// mixedRun has one of everything that a summary shows.
func mixedRun() event.Summary {
	panicked := failing("./cart:TestIndex", &event.Failure{
		Code: event.Fault, Message: "panic: index out of range", File: "cart/cart.go", Line: 8, Source: "\treturn c.items[i]",
		Frames: []event.Frame{
			{Function: "example.com/shop/cart.(*Cart).At", File: "cart/cart.go", Line: 8},
			{Function: "example.com/shop/cart.TestIndex", File: "cart/a_test.go", Line: 31},
		},
	}, "panic: index out of range [recovered, repanicked]\n\ngoroutine 7 [running]:\ntesting.tRunner()\n")
	example := failing("./cart:ExampleCart", &event.Failure{
		Code: event.AssertionFailed, Message: "the output differs", Expected: new("tea\nmilk\nsum"), Actual: new("tea\nmilk \nsum"),
	}, "got:\ntea\nmilk \nsum\nwant:\ntea\nmilk\nsum\n")
	skipped, slow := sample("./cart:TestBig", event.Skipped), sample("./cart:TestSlow", event.Passed)
	skipped.SkipReason, slow.DurationMS = "short mode", 2345
	offline := sample("./web:TestFetch", event.Skipped)
	offline.SkipReason = "no network"
	offline.Hints = []event.Hint{{Code: event.HintNetwork, Message: "the sandbox has no network", Help: "set network = true in a rule"}}
	retried, unbuilt := sample("./store:TestLock", event.Flaky), sample("./api:TestServe", event.NotRun)
	retried.Failure = assertion("store/a_test.go", 70, "lock still held")
	unbuilt.Failure = &event.Failure{Code: event.BuildFailed, Message: "its package did not build"}

	tests := cachedRun(1, 3).Tests
	tests = append(tests, saveTest(), tableTest(), panicked, example, skipped, slow, offline, retried, unbuilt)
	for i := range 7 {
		tests = append(tests, failing(fmt.Sprintf("./queue:Test%d", i),
			&event.Failure{Code: event.Fault, Message: "TestMain exited with status 1"}, fmt.Sprintf("12:00:0%d no broker\n", i)))
	}
	s := summarise(tests,
		event.Diagnostic{
			Code: event.BuildFailed, Severity: event.Error, File: "api/api.go", Line: 3, Column: 9,
			Message: "not enough arguments in call to serve\n\thave ()\n\twant (int)",
		},
		event.Warnf(event.SandboxWeaker, "user namespaces are off").WithHelp("see assay doctor"))
	s.Sandbox = "observed"
	s.Coverage = []event.Coverage{{Package: "./store", Statements: 40, Covered: 31}, {Package: "./cart", Statements: 8, Covered: 8}, {Package: "./web"}}
	return s
}

func hostileRun() event.Summary {
	hints := []event.Hint{{Code: hostile, Message: hostile, Help: hostile}}
	var tests []event.Test
	for _, status := range []event.Status{event.Failed, event.Skipped, event.NotRun, event.Flaky} {
		f := &event.Failure{
			Code: hostile, Message: hostile, File: hostile, Line: 1, Source: hostile, Diff: hostile,
			Expected: new(hostile), Actual: new(hostile + "!"), Frames: []event.Frame{{Function: hostile, File: hostile}},
		}
		v := event.Verdict{Name: hostile, Status: status, SkipReason: hostile, Failure: f}
		v.Subtests = []event.Verdict{{Name: hostile + "/" + hostile, Status: status, Failure: f}}
		tests = append(tests, event.Test{
			ID: "./" + hostile + ":" + hostile, Verdict: v, File: hostile, Line: 1, Kind: hostile,
			Where: hostile, Reason: hostile, Hints: hints, Output: "said " + hostile,
		})
	}
	s := summarise(tests, event.Diagnostic{Code: hostile, Severity: event.Error, Message: hostile, File: hostile, Help: hostile})
	s.Coverage = []event.Coverage{{Package: hostile}}
	return s
}
