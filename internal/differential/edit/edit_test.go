package edit

import (
	"errors"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/differential/tree"
)

const code = `package p

import "strings"

const (
	a = iota
	b
	c
)

var table = []string{"x", "y"}

type N int

type S struct {
	A int "json:\"a\""
	B int
}

func (N) String() string { return "n" }

func F(s string, n int) bool {
	if strings.HasPrefix(s, "p") {
		n++
	}
	return n > 1 || false
}
`

// unbuilt are Go files that `go test ./...` does not compile.
var unbuilt = []string{"p_plan9.go", "_old/p.go", "vendor/v/p.go", "nested/p.go"}

func sample() tree.Tree {
	t := tree.Tree{}.With("go.mod", "module m\n").With("p.go", code).With("nested/go.mod", "module n\n").
		With("p_test.go", "package p\n\nconst golden = `testdata/golden.txt`\n").With("testdata/golden.txt", "one\ntwo\n")
	for _, name := range unbuilt {
		t = t.With(name, code)
	}
	return t
}

func last(series []Edit, err error) (Edit, error) {
	if err != nil {
		return Edit{}, err
	}
	return series[len(series)-1], nil
}

func TestAPackageMovesWithItsDataAndNothingElse(t *testing.T) {
	const user = "package user\n\nimport _ \"m/a\"\nimport _ \"m/a/b\"\n"
	files := tree.Tree{}.With("go.mod", "module m\n").With("a/a.go", "package a\n").With("a/testdata/x", "x").
		With("a/b/b.go", "package b\n").With("user.go", user)
	f := newModule(files, rand.New(rand.NewPCG(1, 0)), nil).parse("a/a.go")
	got := f.move(files, "c", f.importers())
	if names := strings.Join(got.Files(), " "); names != "a/b/b.go c/a.go c/testdata/x go.mod user.go" || got.Has("a/testdata") {
		t.Errorf("got %s", names)
	}
	if want := strings.Replace(user, "m/a", "m/c", 1); got.Text("user.go") != want {
		t.Errorf("got %s", got.Text("user.go"))
	}
}

func TestEveryKindMakesEditsThatParse(t *testing.T) {
	for _, kind := range Kinds() {
		for seed := range uint64(20) {
			e, err := last((&Editor{Kinds: []Kind{kind}}).Draw(sample(), rand.New(rand.NewPCG(seed, 0))))
			if err != nil || e.Kind != kind || tree.Patch(sample(), e.After) == "" {
				t.Fatalf("%s, seed %d: got %q, %v", kind, seed, e.Summary, err)
			}
			for _, name := range e.After.Files() {
				if _, err := parser.ParseFile(token.NewFileSet(), name, e.After.Text(name), 0); err != nil && path.Ext(name) == ".go" {
					t.Errorf("%s: %v", e.Summary, err)
				}
			}
			for _, name := range unbuilt {
				if e.After.Text(name) != code && !strings.HasPrefix(string(kind), "move") {
					t.Errorf("%s changes a file that is not built", e.Summary)
				}
			}
		}
	}
}

func TestASeedDecidesTheEdits(t *testing.T) {
	stack := func(seed uint64) string {
		files, editor, random := sample(), Editor{}, rand.New(rand.NewPCG(seed, 0))
		for range 40 {
			e, err := last(editor.Draw(files, random))
			if err != nil {
				t.Fatal(err)
			}
			files = e.After
		}
		return tree.Patch(sample(), files)
	}
	if first := stack(1); first != stack(1) || first == stack(2) {
		t.Error("the edits do not follow from the seed")
	}
}

func TestNoEditIsMadeTwice(t *testing.T) {
	editor, random := Editor{Kinds: []Kind{"condition"}}, rand.New(rand.NewPCG(1, 0))
	if e, err := last(editor.Draw(sample(), random)); err != nil || !strings.HasPrefix(e.Summary, "p.go:23: ") {
		t.Fatalf("got %q, %v", e.Summary, err)
	}
	if e, err := last(editor.Draw(sample(), random)); !errors.Is(err, ErrExhausted) {
		t.Fatalf("got %q, %v", e.Summary, err)
	}
}

func TestBodiesAreEditedWhereTestsReach(t *testing.T) {
	m := &module{tree: sample(), random: rand.New(rand.NewPCG(1, 0)), parsed: map[string]*file{}}
	m.reached = Lines{`if strings.HasPrefix(s, "p") {`: true}
	if choices := literals(m.parse("p.go")); len(choices) != 1 || !strings.HasPrefix(choices[0].what, "`\"p\"`") {
		t.Errorf("got %v", choices)
	}
}
