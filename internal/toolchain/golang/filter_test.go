package golang

import (
	"slices"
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
			got = strings.Join(o.selection([]string{"TestAB"}), " ")
		}
		if got != c.want {
			t.Errorf("-run %q -skip %q: got %q, want %q", c.run, c.skip, got, c.want)
		}
	}
}

func TestGOFLAGSGivesTheFlagsThatAssayKnows(t *testing.T) {
	got, err := defaultFlags(`-race --tags=a,b '-ldflags=-X a=b' -modcacherw`)
	if want := []Flag{{"race", "true"}, {"tags", "a,b"}, {"ldflags", "-X a=b"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := defaultFlags("-overlay=x.json"); err == nil {
		t.Error("an overlay, which no key sees, was accepted")
	}
}

func FuzzFlags(f *testing.F) {
	f.Add(`A/[|/]x|(B|C)\/`, `'-a b' "c`)
	f.Fuzz(func(t *testing.T, pattern, list string) {
		if parts := splitOutsideGroups(pattern, '|'); strings.Join(parts, "|") != pattern {
			t.Errorf("%q became %q", pattern, parts)
		}
		for _, word := range splitQuoted(list) {
			if !strings.Contains(list, word) {
				t.Errorf("%q gave %q", list, word)
			}
		}
	})
}

func FuzzDiagnostics(f *testing.F) {
	f.Add("# m\n# [m]\n./a.go:3:2: wrong\n\tmore\nlink: failed\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range (&Toolchain{root: "/w"}).diagnostics("/w/m", text, "code") {
			if strings.HasPrefix(d.File, "/") || d.Code == "" {
				t.Errorf("%q gave %+v", text, d)
			}
		}
	})
}
