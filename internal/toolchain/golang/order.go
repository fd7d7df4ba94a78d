package golang

import (
	"bytes"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

// Race reports whether the race detector is on.
func (o *Options) Race() bool { return o.race }

// Shuffles reports whether the flags, or the tests' own arguments, ask for a new order.
func (o *Options) Shuffles(args []string) bool {
	return o.shuffle || slices.ContainsFunc(args, func(arg string) bool {
		name, value, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return name == "test.shuffle" && value != "off"
	})
}

// MayBeParallel reports whether a test called t.Parallel, or its output is lost.
func MayBeParallel(printed []byte, test string) bool {
	announced := func(what string) bool {
		return bytes.Contains(printed, []byte(string(rune(output.Marker))+what+test+"\n"))
	}
	return announced("=== PAUSE ") || !announced("=== RUN   ")
}

// Variant returns those of some flags that can change a test's verdict, as opposed
// to which tests run, how often and what is reported.
func Variant(flags []Flag) (words []string) {
	for _, flag := range flags {
		if !slices.Contains(strings.Fields("run skip count failfast p vet cover covermode coverpkg coverprofile"), flag.Name) {
			words = append(words, flag.Name+"="+flag.Value)
		}
	}
	slices.Sort(words)
	return words
}
