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

func TestEveryKindMakesEditsThatParse(t *testing.T) {
	for _, kind := range Kinds() {
		for seed := range uint64(20) {
			e, err := (&Editor{Kinds: []Kind{kind}}).Draw(sample(), rand.New(rand.NewPCG(seed, 0)))
			if err != nil || e.Kind != kind || tree.Patch(sample(), e.After) == "" {
				t.Fatalf("%s, seed %d: got %q, %v", kind, seed, e.Summary, err)
			}
			for _, name := range e.After.Files() {
				if _, err := parser.ParseFile(token.NewFileSet(), name, e.After.Text(name), 0); err != nil && path.Ext(name) == ".go" {
					t.Errorf("%s: %v", e.Summary, err)
				}
			}
			for _, name := range unbuilt {
				if e.After.Text(name) != code {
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
			e, err := editor.Draw(files, random)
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
	if e, err := editor.Draw(sample(), random); err != nil || !strings.HasPrefix(e.Summary, "p.go:23: ") {
		t.Fatalf("got %q, %v", e.Summary, err)
	}
	if e, err := editor.Draw(sample(), random); !errors.Is(err, ErrExhausted) {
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
