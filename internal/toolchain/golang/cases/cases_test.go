package cases

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestCasesAreNamedAsTheirFrameworksNameThem(t *testing.T) {
	const source = `package a
type row struct{ n int; name string }
var shared = []row{{1, "by place"}}
func TestTable(t *testing.T) {
	rows := []struct{ name string }{
		{name: "same"},
		{name: "same"},
		{name: computed()},
	}
	for _, r := range rows { t.Run(r.name, func(t *testing.T) { t.Run("unsure", func(t *testing.T) {}) }) }
	for _, r := range shared { t.Run(r.name, func(t *testing.T) {}) }
	t.Run("outer", func(t *testing.T) {
		for name := range map[string]int{"key": 1} { t.Run(name, func(t *testing.T) {}) }
	})
}
func TestFlat(t *testing.T) { suite.Run(t, new(Flat)) }
func (*Flat) TestOne() {}
func TestNested(t *testing.T) { t.Run(kind, func(t *testing.T) { suite.Run(t, new(Deep)) }) }
func (*Deep) TestTwo() {}
func TestSpecs(t *testing.T) { RunSpecs(t, "") }
var _ = Describe("cart", func() {
	When("empty", func() { It("is free", func() {}) })
})
`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a_test.go"), []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range Read(dir, nil).In(filepath.Join(dir, "a_test.go")) {
		got = append(got, fmt.Sprintf("%d %s/%s %s", c.Line, c.Tests[0], c.Name, c.Part.Args))
	}
	want := []string{
		"6 TestTable/same []", "7 TestTable/same#01 []", "3 TestTable/by_place []", "12 TestTable/outer []", "13 TestTable/outer/key []",
		"17 TestFlat/TestOne []", "19 TestNested/TestTwo [-testify.m=^TestTwo$]", `21 TestSpecs/cart [-ginkgo.focus-file=/a_test\.go$:21]`,
		`22 TestSpecs/cart_when_empty [-ginkgo.focus-file=/a_test\.go$:22]`, `22 TestSpecs/cart_when_empty_is_free [-ginkgo.focus-file=/a_test\.go$:22]`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
