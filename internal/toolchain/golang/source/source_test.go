package source

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func packageOf(src string) *Package {
	return &Package{
		Path: "m", Name: "m", World: &World{Local: map[string]bool{"m": true}, Names: map[string]string{
			"runtime": "runtime", "regexp": "regexp", "fmt": "fmt", "os": "os", "sync": "sync", "text/template": "template", "strings": "strings",
		}},
		Read: func() ([]*File, error) {
			file, err := Parse("m_test.go", []byte(src))
			return []*File{file}, err
		},
	}
}

func programOf(src string) *Program {
	return NewProgram(Binary{Path: "m", Packages: []*Package{packageOf(src)}, Outside: func() map[string]bool { return nil }})
}

// holds reports whether a trace of TestA, which entered used, holds after an edit.
func holds(before, after string) bool {
	reach := programOf(before).Reach(Run{Tests: []string{"TestA"}, Entered: []string{bodyKind.of("m", "used")}})
	now := programOf(after)
	for i, node := range reach.Nodes {
		if now.Digest(node) != reach.Digests[i] {
			return false
		}
	}
	return true
}

func TestWhatAnEditReaches(t *testing.T) {
	const src = `package m

const (
	first = iota
	second
)

type T struct{ n int }

func (T) hidden() {}

var idle = 1

func used(t T) int { return second + len("") }

func unused() {}

func TestA() { used(T{}) }
`
	for _, c := range []struct {
		old, new string
		holds    bool
	}{
		{"func used", "// A comment.\r\n\r\nfunc used", true},
		{"package m", "\uFEFFpackage m", true},
		{"{ used(T{}) }", "{\n\tused(\n\t\tT{},\n\t)\n}", true},
		{"unused() {}", "unused() { println() }", true},
		{"idle = 1", "idle = 2", true},
		{"hidden() {}", "other() {}", true},
		{"hidden() {}", "Unasked() {}", true},
		{"idle = 1", "idle = used(T{})", false},
		{"\tsecond", "\tbetween\n\tsecond", false},
		{"n int }", "n int `json:\"n\"` }", false},
		{"hidden() {}", "String() string { return \"\" }", false},
		{"unused() {}", "len(string) int { return 1 }", false},
		{"unused() {}", "init() {}", false},
		{"unused() {}", "TestMain() {}", false},
		{"func used", "//go:noinline\nfunc used", false},
	} {
		if got := holds(src, strings.Replace(src, c.old, c.new, 1)); got != c.holds {
			t.Errorf("%q to %q: the trace holds: %t", c.old, c.new, got)
		}
	}
}

func TestWhichInitialisersAreInert(t *testing.T) {
	const src = `package m

import ("fmt"; "os"; "regexp"; "strings"; "sync"; "text/template")

const open, closed, loop = "(", open + ")", loop + loop

type Loud int

const loud Loud = 1

func used() {}

var idle = 1
`
	for value, inert := range map[string]bool{
		`regexp.MustCompile("^a" + closed)`:              true,
		`regexp.MustCompile(open)`:                       false,
		`regexp.MustCompile(loop)`:                       false,
		`regexp.MustCompile("\\p{Any}")`:                 false,
		`regexp.MustCompile(os.Args[0])`:                 false,
		`regexp.MustCompilePOSIX("\\d")`:                 false,
		`fmt.Errorf("%d %s", 1, open)`:                   true,
		`fmt.Errorf("%v", loud)`:                         false,
		`strings.NewReplacer("a", "b")`:                  true,
		`strings.NewReplacer("a")`:                       false,
		`template.Must(template.New("").Parse("{{.}}"))`: true,
		`template.Must(template.New("").Parse("{{f}}"))`: false,
		`sync.OnceFunc(func() { panic(0) })`:             true,
		`os.Stdout`:                                      true,
		`1 / os.PathSeparator`:                           false,
		`map[any]int{os.Args: 1}`:                        false,
		`path.Join("a")`:                                 false, // It is not that package.
	} {
		if got := holds(src, strings.Replace(src, "idle = 1", "idle = "+value, 1)); got != inert {
			t.Errorf("%s: the trace holds: %t", value, got)
		}
	}
}

// Without doubt, the order found by names must be the type checker's.
func TestStartUpOrderIsTheCompilers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const count = 5
		var lines []string
		for i := range count {
			terms := []string{"seed()"}
			for j := range i { // Referring only to lower numbers leaves no cycle.
				if form := rapid.SampledFrom([]string{"", "", "v%d", "f%d()", "T{}.m%d()", "func(v%[1]d int) int { return v%[1]d }(0)"}).Draw(t, "reference"); form != "" {
					terms = append(terms, fmt.Sprintf(form, j))
				}
			}
			lines = append(lines, fmt.Sprintf("var v%d = %s\nfunc f%[1]d() int { return v%[1]d }\nfunc (T) m%[1]d() int { return v%[1]d }\n", i, strings.Join(terms, " + ")))
		}
		src := "package m\ntype T struct{}\nfunc seed() int { return 0 }\n" + strings.Join(rapid.Permutation(lines).Draw(t, "order"), "")
		fset, info := token.NewFileSet(), &types.Info{}
		file, _ := parser.ParseFile(fset, "m.go", src, 0)
		if _, err := new(types.Config).Check("m", fset, []*ast.File{file}, info); err != nil {
			t.Fatal(err)
		}
		var got, want []string
		for _, step := range info.InitOrder {
			want = append(want, step.Lhs[0].Name())
		}
		order := packageOf(src).load().startUp()
		for _, d := range order.active {
			got = append(got, d.name)
		}
		if order.unsettled == nil && !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v for\n%s", got, want, src)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("package m\nimport \"runtime\"\nvar a, b = f()\nconst (c = iota; d)\ntype A = *B\nfunc (A) m() { runtime.Caller(0) }\nfunc TestA() {}\n")
	f.Fuzz(func(t *testing.T, src string) {
		ReadOutline("m_test.go", []byte(src))
		if !holds(src, src) {
			t.Errorf("two readings of %q differ", src)
		}
	})
}
