package toolchain

import (
	"strings"
	"testing"
)

func TestRunAndSkipSplitAsPackageTestingDoes(t *testing.T) {
	for _, c := range []struct{ run, skip, want string }{
		{"", "", "-test.run=^TestAB$"},
		{"C", "", ""},
		{"", "AB", ""},
		{"(A|C)B", "", "-test.run=^TestAB$"},
		{"A/x|C/y|B/z/w", "", "-test.run=^TestAB$/x|^TestAB$/z/w"},
		{"A/x|B", "", "-test.run=^TestAB$"},
		{"A[/|B]", "", "-test.run=^TestAB$"},
		{`A\/`, "", ""},
		{"/x", "A/y|C", "-test.run=^TestAB$/x -test.skip=^TestAB$/y"},
	} {
		o, err := ParseFlags([]Flag{{"run", c.run}, {"skip", c.skip}})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if o.Selects("TestAB") {
			run, skip := o.Patterns([]string{"TestAB"})
			got = "-test.run=" + run
			if skip != "" {
				got += " -test.skip=" + skip
			}
		}
		if got != c.want {
			t.Errorf("-run %q -skip %q: got %q, want %q", c.run, c.skip, got, c.want)
		}
	}
}

func FuzzFlags(f *testing.F) {
	f.Add(`A/[|/]x|(B|C)\/`)
	f.Fuzz(func(t *testing.T, pattern string) {
		if parts := splitOutsideGroups(pattern, '|'); strings.Join(parts, "|") != pattern {
			t.Errorf("%q became %q", pattern, parts)
		}
	})
}
