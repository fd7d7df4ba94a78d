package report

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

// pasted returns the arguments that a shell gives assay for command.
func pasted(t *testing.T, command string) []string {
	t.Helper()
	out, err := exec.Command("sh", "-c", `assay() { printf '%s\000' "$@"; }; `+command).Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

func TestRerunSurvivesAShell(t *testing.T) {
	for _, odd := range []string{"a b", "crème", `it's "so"`, "-dash", "$HOME`x`!*?[a]{b,c}", "~", "#", "##[x]", `\n%s`, "-\t%s'\x1b\xff", "a\nb\n"} {
		o := Options{RerunPrefix: []string{"assay", "-C", odd, "test"}, RerunFlags: []string{"-tags", "", "--", odd}}
		test := tableTest()
		test.ID = "./" + odd + ":TestTotal"
		got := pasted(t, defuse(o.rerun(&test, "TestTotal/a.b", -5)))
		want := []string{"-C", odd, "test", test.ID, "--seed", "-5", "-tags", "", "-run", `^TestTotal$/^a\.b$`, "--", odd}
		if !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestRerunSelectsOneSubtest(t *testing.T) {
	names := []string{"a", "aa", "a", "", "a b", "a.b", "x/y", "x//z", "/r", "p|a", "(", "[/]", "^$", `\`, "it's", "é\u00a0", "\x00\x1b", "\xff", "*+?{2}"}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod": "module odd\n",
		"a_test.go": fmt.Sprintf(`package odd
import ("fmt"; "testing")
func TestOdd(t *testing.T) {
	for _, name := range %#v {
		t.Run(name, func(t *testing.T) { fmt.Println(t.Name()) })
	}
}
func TestOddToo(t *testing.T) { TestOdd(t) }
`, names),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	binary := filepath.Join(dir, "odd.test")
	build := exec.Command("go", "test", "-vet=off", "-c", "-o", binary)
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	ran := func(pattern string) []string {
		out, err := exec.Command(binary, "-test.run", pattern).Output()
		if err != nil {
			t.Fatalf("-run %s: %v", pattern, err)
		}
		return strings.Split(strings.TrimSuffix(string(out), "\nPASS\n"), "\n")
	}
	all := ran("^TestOdd$")
	if len(all) != len(names) {
		t.Fatalf("ran %q", all)
	}
	test := sample(".:TestOdd", event.Failed)
	for _, name := range all {
		args := pasted(t, Options{}.rerun(&test, name, 1))
		if got := ran(args[len(args)-1]); !slices.Equal(got, []string{name}) {
			t.Errorf("the rerun of %q ran %q", name, got)
		}
	}
}

func TestTargetNamesTheTest(t *testing.T) {
	o := Options{Root: "/home/ada/shop", Dir: "/home/ada/shop/cart"}
	for _, c := range []struct{ tool, id, want string }{
		{"go", "./cart:TestTotal", "./cart:TestTotal"},
		{"go", "./cart:init", "./a_test.go"},
		{"pytest", "./cart/test_a.py:TestA::test_b[1:2]", "./test_a.py:TestA::test_b[1:2]"},
		{"pytest", "./test_a.py:test_b", "../test_a.py:test_b"},
		{"jest", "./cart/a.test.js:404", "./a.test.js::404"},
	} {
		test := sample(c.id, event.Failed)
		if test.Tool = c.tool; o.target(&test) != c.want {
			t.Errorf("%s: got %s, want %s", c.id, o.target(&test), c.want)
		}
	}
}

func TestLocalize(t *testing.T) {
	for _, c := range []struct{ dir, runDir, file string }{
		{"/home/ada/shop", "", "cart/a_test.go"},
		{"/home/ada/shop/cart", "", "a_test.go"},
		{"/home/ada/blog", "/home/ada/shop", "../shop/cart/a_test.go"},
		{"/var/tmp/far/away", "", "/home/ada/shop/cart/a_test.go"},
	} {
		tests := []event.Test{tableTest()}
		got := Options{Root: atRoot.Root, Dir: c.dir, RunDir: c.runDir}.Localize(tests, 7)[0]
		sub := got.Subtests[1].Failure
		if got.File != c.file || got.Failure.File != c.file || sub.File != c.file {
			t.Errorf("from %s: files are %s, %s and %s, want %s", c.dir, got.File, got.Failure.File, sub.File, c.file)
		}
		want := "assay test ./cart:TestTotal --seed 7"
		if got.Failure.Rerun != want || sub.Rerun != want+` -run '^TestTotal$/^two_\(2\)$'` {
			t.Errorf("from %s: reruns are %s and %s", c.dir, got.Failure.Rerun, sub.Rerun)
		}
		if !reflect.DeepEqual(tests[0], tableTest()) {
			t.Error("Localize changed its argument")
		}
	}
}
