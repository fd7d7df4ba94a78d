package source

import (
	"slices"
	"strings"
	"testing"
)

func TestGenericMethodsAreReadWhole(t *testing.T) {
	src := "package m\ntype T struct{}\ntype Limit interface{ ~int }\nfunc used() { T{}.Map(1) }\nfunc TestA() { used() }\n" +
		"func ( // the receiver\n\tt T,\n) Map[V Limit](v V) V { return v }\n" + strings.Repeat("func (T) _[V any]() {}\n", 12)
	for _, c := range []struct {
		old, new string
		holds    bool
	}{
		{"return v", "return v + 1", true},
		{"~int", "~int8", false},
		{"[V Limit]", "[V any]", false},
	} {
		if got := holds(src, strings.Replace(src, c.old, c.new, 1)); got != c.holds {
			t.Errorf("%q to %q: the trace holds: %t", c.old, c.new, got)
		}
	}
}

func TestUnknownSyntaxHidesNoTest(t *testing.T) {
	const src = `package m

import "testing"

enum Colour { func TestInner() {}; red }

func TestFirst(t *testing.T) { match x { 1 => go }; _ = "}" }

func (T) TestMethod(t *testing.T) {}

func TestMain(m *testing.M) { try m.Run() }

// Example has an output.
func Example() {
	println(x?)
	// Output: 1
}

func ExampleSilent() {}
func FuzzLast(f *testing.F) {}`
	outline := ReadOutline("m_test.go", []byte(src))
	want := []Test{{"TestFirst", 7, 7}, {"Example", 14, 17}, {"FuzzLast", 20, 20}}
	if !slices.Equal(outline.Tests, want) || outline.Main.Line != 11 {
		t.Errorf("got %+v and %+v, want %+v", outline.Tests, outline.Main, want)
	}
	if reach := programOf(src).Everything(); reach.Unreadable || reach.Traits&SeesSource == 0 {
		t.Errorf("the key should be wide, and one that can be stored: %+v", reach)
	}
}

func TestHeaderSeesEachToggledDirective(t *testing.T) {
	const embed = "package m\nimport _ \"embed\"\n"
	for _, c := range []struct{ before, after string }{
		{embed + "// //go:embed a\n", embed + "//go:embed a\n"},
		{embed + "/*\n//go:embed a\n*/\n", embed + "\n//go:embed a\n\n"},
		{embed + "var _ = `\n//go:embed a\n`\n", embed + "var _ = ``\n//go:embed a\n"},
		{embed + "var (\r\n\t// //go:embed a\r\n)\r\n", embed + "var (\r\n\t//go:embed a\r\n)\r\n"},
		{embed + "/**/ //go:embed a\n", embed + "//go:embed a\n"},
		{"package m\n// import _ \"embed\"\n//go:embed a\n", embed + "//go:embed a\n"},
		{"\uFEFF// //go:build x\n\npackage m\n", "\uFEFF//go:build x\n\npackage m\n"},
		{"/*\n//go:build x\n*/\npackage m\n", "\n//go:build x\n\npackage m\n"},
		{"// +build x\npackage m\n", "// +build x\n\npackage m\n"},
		{"// //go:debug panicnil=1\npackage m\n", "//go:debug panicnil=1\npackage m\n"},
		{"package m\n// #cgo CFLAGS: -DX\n\nimport \"C\"\n", "package m\n// #cgo CFLAGS: -DX\nimport \"C\"\n"},
	} {
		for _, name := range []string{"m.go", "m_test.go"} {
			if ReadOutline(name, []byte(c.before)).Header == ReadOutline(name, []byte(c.after)).Header {
				t.Errorf("%s: %q and %q have one header", name, c.before, c.after)
			}
		}
	}
}
