package golang

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// patternLimit keeps -test.run well within Linux's 128 KiB for one argument.
const patternLimit = 48 << 10

// innerPattern returns an alternative for -test.run that matches every name
// but those of the package's tests. testing.RunTests obeys that flag too, and
// would run nothing where `go test` runs all. It is "" if no code calls RunTests.
func innerPattern(p *listing.Package) string {
	calls := slices.ContainsFunc(p.Root.Linked, func(i int) bool {
		if p.Module.Listing.Units[i].Origin != listing.Local {
			return false
		}
		files, _ := p.Module.Files(i) // The program reports an unreadable file.
		for _, file := range files {
			if bytes.Contains(file.Src, []byte("testing.RunTests")) || bytes.Contains(file.Src, []byte("RunTests(")) && bytes.Contains(file.Src, []byte("InternalTest")) {
				return true
			}
		}
		return false
	})
	if !calls {
		return ""
	}
	names := make([]string, len(p.Tests))
	for i, test := range p.Tests {
		names[i] = test.Name
	}
	if pattern := "|^" + anyBut(names); len(pattern) <= patternLimit {
		return pattern
	}
	return ""
}

// anyBut returns a pattern that matches at the start of any text but these identifiers.
func anyBut(names []string) string {
	var firsts []rune
	rests := map[rune][]string{}
	for _, name := range names {
		if first, size := utf8.DecodeRuneInString(name); size > 0 {
			if rests[first] == nil {
				firsts = append(firsts, first)
			}
			rests[first] = append(rests[first], name[size:])
		}
	}
	if firsts == nil {
		return "."
	}
	choices := []string{"[^" + string(firsts) + "]"}
	if !slices.Contains(names, "") {
		choices = append(choices, "$")
	}
	for _, first := range firsts {
		choices = append(choices, string(first)+anyBut(rests[first]))
	}
	return "(?:" + strings.Join(choices, "|") + ")"
}
