package golang

import (
	"regexp"
	"slices"
	"testing"
)

func TestAnyBut(t *testing.T) {
	names := []string{"TestA", "TestAb", "TestÉ", "Example"}
	pattern := regexp.MustCompile("^" + anyBut(names))
	for _, name := range append([]string{"", "Test", "TestAc", "TestAbc", "TestÈ", "inner_test", "xTestA", "Example_"}, names...) {
		if got, want := pattern.MatchString(name), !slices.Contains(names, name); got != want {
			t.Errorf("%s matches %q: %v, want %v", pattern, name, got, want)
		}
	}
}
