package rust

import (
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

func TestDocFilterSelectsOneTest(t *testing.T) {
	var tests []toolchain.Test
	for _, name := range []string{
		"src/lib.rs - (line 3)", "src/lib.rs - add (line 13)", "src/a.rs - Foo::add (line 3)", "src/a.rs - MyFoo::add (line 3)", "src/b c.rs - Map<K,V> (line 113)",
	} {
		tests = append(tests, toolchain.Test{Name: name})
	}
	for _, want := range tests {
		filter := docFilter(want.Name, tests)
		for _, test := range tests {
			runs := strings.Contains(test.Name, filter[0]) &&
				!slices.ContainsFunc(filter[1:], func(skip string) bool { return strings.Contains(test.Name, strings.TrimPrefix(skip, "--skip=")) })
			if runs != (test == want) {
				t.Errorf("the filter %q for %q: runs %q = %v", filter, want.Name, test.Name, runs)
			}
		}
	}
}

func TestListingMustAddUp(t *testing.T) {
	for listing, want := range map[string]bool{
		"a: test\nb: benchmark\n\n1 test, 1 benchmark\n": true,
		"0 tests, 0 benchmarks\n":                        true,
		"a: test\n\n2 tests, 0 benchmarks\n":             false,
		"a: test\n":                                      false,
		"":                                               false,
	} {
		if _, ok := readListing(listing); ok != want {
			t.Errorf("%q: got %v, want %v", listing, ok, want)
		}
	}
}

func TestPackageName(t *testing.T) {
	for _, id := range []string{"my-dep 1.0.0 (path+file:///w)", "path+file:///w#my-dep@1.0.0", "path+file:///w/my-dep#1.0.0", "git+file:///my-dep?rev=1#1.0.0"} {
		if got := (artifact{PackageID: id}).packageName(); got != "my-dep" {
			t.Errorf("%s: got %q", id, got)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add("test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out", 0)
	f.Add("thread 'a' (7) panicked at a.rs:1:2:\nassertion `left == right` failed\n  left: 1\n right: 2\nstack backtrace:\n   0: a\n    at a.rs:1:2\n"+
		"test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out", 101)
	f.Add("doc\x00/w\x00=a.rs - (line 1): test\x00\x00=rustdoc\x00\x00A=1\x00\x00", 0)
	f.Add(`{"reason":"compiler-message","message":{"level":"error","spans":[{"is_primary":true,"expansion":{}}]}}`, 1)
	f.Fuzz(func(t *testing.T, text string, code int) {
		outcome := toolchain.Outcome{ExitCode: code, Output: []byte(text), Files: map[string][]byte{messagesFile: []byte(text)}}
		r := reading{kind: doc, source: func(name string) string { return name }}
		if result, complete := r.result(toolchain.Test{}, outcome); complete && result.Verdict.Status != event.Failed && (code != 0 || !strings.Contains(text, "test result: ok")) {
			t.Errorf("%s without the harness's word, with status %d", result.Verdict.Status, code)
		}
		readListing(text)
		(&cargo{}).read(outcome)
		launches, _ := readLaunches(text, "")
		if slices.ContainsFunc(launches, func(l launch) bool { return len(l.args) == 0 }) {
			t.Error("a launch has no program")
		}
	})
}
