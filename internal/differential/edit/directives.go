package edit

import (
	"fmt"
	"go/version"
	"path"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/internal/differential/tree"
)

// directive is a //go: line, with code that can tell whether it is in force.
// In each text, NAME stands for a new identifier and PACKAGE for the package's
// name. The code has the line at DIRECTIVE, and declares func NAME() bool.
type directive struct {
	kind Kind
	line string
	// since is the version that go.mod must ask for, if any.
	since string
	// code and test go into a file each. other is a further file of the package.
	code, test, other string
	// data is the content of NAME.txt.
	data string
}

var (
	embedDirective = directive{
		kind: "go-embed", line: "//go:embed NAME.txt", since: "go1.16", data: "one",
		code: "package PACKAGE\n\nimport _ \"embed\"\n\nDIRECTIVE\nvar NAMEText string\n\nfunc NAME() bool { return NAMEText == \"one\" }\n",
	}
	buildDirective = directive{
		kind: "go-build", line: "//go:build NAME",
		code:  "DIRECTIVE\n\npackage PACKAGE\n\nfunc init() { NAMEBuilt = 1 }\n",
		other: "package PACKAGE\n\nvar NAMEBuilt int\n\nfunc NAME() bool { return NAMEBuilt == 0 }\n",
	}
	noinlineDirective = directive{
		kind: "go-noinline", line: "//go:noinline",
		code: "package PACKAGE\n\nDIRECTIVE\nfunc NAME() bool { return NAMEHasFrame() }\n",
		other: `package PACKAGE

import "runtime"

//go:noinline
func NAMEHasFrame() bool {
	callers := make([]uintptr, 2)
	runtime.Callers(2, callers)
	frame, _ := runtime.CallersFrames(callers).Next()
	return frame.Func != nil
}
`,
	}
)

// allows reports whether go.mod asks for a version of Go, or a later one.
func (m *module) allows(release string) bool {
	asked := "go1.16" // What the go command assumes without a go line.
	if mod, err := modfile.ParseLax("go.mod", []byte(m.tree.Text("go.mod")), nil); err == nil && mod.Go != nil {
		asked = "go" + mod.Go.Version
	}
	return version.Compare(asked, release) >= 0
}

const debugKind Kind = "go-debug"

// debugDirective turns panicnil from its default, which depends on go.mod.
func (m *module) debugDirective() directive {
	value := 0
	if m.allows("go1.21") {
		value = 1
	}
	return directive{
		kind: debugKind, line: fmt.Sprintf("//go:debug panicnil=%d", value), test: "DIRECTIVE\n\n",
		code: fmt.Sprintf("package PACKAGE\n\nfunc NAME() (set bool) {\n\tdefer func() { set = (recover() == nil) == (%d == 1) }()\n\tpanic(nil)\n}\n", value),
	}
}

// disguises turn a directive into a plain comment.
var disguises = []string{"// %s", "//%s", "/* %s */", "/*\n%s\n*/"}

// toggles takes a directive into a comment or out of one. Few modules have a
// test that would notice, so mostly it adds the directive and such a test first.
func (d directive) toggles(f *file) []choice {
	if d.since != "" && !f.allows(d.since) {
		return nil
	}
	disguise := pick(f.random, disguises...)
	word, _, _ := strings.Cut(d.line, " ")
	var choices []choice
	for _, group := range f.syntax.Comments {
		for _, comment := range group.List {
			if strings.HasPrefix(comment.Text, word) {
				choices = append(choices, f.replace(comment, fmt.Sprintf(disguise, comment.Text)))
			} else if i := strings.Index(comment.Text, word); i > 0 {
				choices = append(choices, f.replace(comment, strings.TrimSpace(strings.TrimSuffix(comment.Text[i:], "*/"))))
			}
		}
	}
	if isTest(f.name) || len(choices) > 0 && f.random.IntN(2) == 0 {
		return choices
	}

	name := f.fresh()
	base := path.Join(path.Dir(f.name), name)
	live := strings.ReplaceAll(d.line, "NAME", name)
	line := map[bool]string{true: live, false: fmt.Sprintf(disguise, live)}
	write := func(inForce, expected bool) tree.Tree {
		t := f.tree
		test := d.test + fmt.Sprintf("package PACKAGE\n\nimport \"testing\"\n\nfunc Test_NAME(t *testing.T) {\n\tif NAME() != %t {\n\t\tt.Fail()\n\t}\n}\n", expected)
		for suffix, text := range map[string]string{".go": d.code, "_other.go": d.other, "_test.go": test, ".txt": d.data} {
			if text = strings.Replace(text, "DIRECTIVE", line[inForce], 1); text != "" {
				t = t.With(base+suffix, strings.NewReplacer("NAME", name, "PACKAGE", f.syntax.Name.Name).Replace(text))
			}
		}
		return t
	}
	first := f.random.IntN(3) == 0
	prepare := Edit{Preparation, fmt.Sprintf("add %s with `%s` and a test", base, brief(line[first])), write(first, first)}
	toggle := fmt.Sprintf("`%s` to `%s` in %s", brief(line[first]), brief(line[!first]), base)
	if d.data == "" || first || f.random.IntN(4) == 0 {
		return series(prepare, Edit{d.kind, toggle, write(!first, first)})
	}
	// A directive that comes into force also makes its file an input.
	return series(prepare,
		Edit{d.kind, toggle + ", and in its test", write(true, true)},
		Edit{d.kind, "change " + base + ".txt", write(true, true).With(base+".txt", "two")})
}
