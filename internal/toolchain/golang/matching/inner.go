package matching

import (
	"os"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/cases"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// withInner narrows a target to the cases that it names: by a line, by an id, or by a file that has no test of its own.
func withInner(t toolchain.Target) toolchain.Target {
	var named []toolchain.Case
	switch inTestFile := strings.HasSuffix(t.File, "_test.go"); {
	case len(t.Part.Subtests) == 1 && !t.Below:
		// A spec, or a method of a suite within a subtest, is chosen by its framework.
		for _, c := range cases.Read(t.Dir, nil).Of(t.Test) {
			if c.Part.Args != nil && c.Name == strings.ReplaceAll(t.Part.Subtests[0], " ", "_") {
				t.Part = toolchain.Part{Subtests: t.Part.Subtests, Args: append(t.Part.Args, c.Part.Args...)}
			}
		}
		if t.Part.Args != nil {
			t.Part.Subtests = nil
		}
	case inTestFile && t.Line > 0:
		for _, c := range cases.Read(t.Dir, nil).In(t.File) {
			// The first line of a test that is written on one line stands for all of it.
			switch {
			case t.Line < c.Line || c.End < t.Line || startsTest(t.File, t.Line):
			case named == nil || named[0].Line < c.Line && c.End < named[0].End:
				named = []toolchain.Case{c}
			default:
				named = append(named, c)
			}
		}
	case inTestFile && len(testsOf(t.File)) == 0:
		named = cases.Read(t.Dir, nil).In(t.File)
	}
	if len(named) == 0 {
		return t
	}
	var tests, methods []string
	for _, c := range named {
		tests, t.Part.Subtests = append(tests, c.Tests...), append(t.Part.Subtests, c.Part.Subtests...)
		if c.Part.Args == nil {
			continue
		} else if method, ok := strings.CutPrefix(c.Part.Args[0], cases.MethodFlag); ok {
			methods = append(methods, method)
			t.Part.Args = []string{cases.MethodFlag + strings.Join(methods, "|")}
		} else if t.Part.Args = append(t.Part.Args, c.Part.Args...); t.Line == 0 {
			t.Part.Args = []string{cases.Focus(t.File, 0)}
		}
	}
	t.File, t.Line, t.Test, t.OtherTests = "", 0, tests[0], tests[1:]
	return t
}

func testsOf(file string) []source.Test {
	text, _ := os.ReadFile(file) // The build says what is wrong.
	return source.ReadOutline(file, text).Tests
}

func startsTest(file string, line int) bool {
	return slices.ContainsFunc(testsOf(file), func(test source.Test) bool { return test.Line == line })
}
