package main

import (
	"io"
	"strings"
	"testing"
)

func TestGoTestsSpellingsAreAccepted(t *testing.T) {
	for typed, want := range map[string]string{
		"test -race -count=1 ./...":      "test --race --count=1 ./... | ",
		"test -run -short -v":            "test --run -short --verbose | ",
		"test -test.run=A -vet off -p 2": "test --run=A --vet off --p 2 | ",
		"-C dir test -j4 -json --json":   "--directory dir test -j4 --go-json --json | ",
		"test . -args -update -- x":      "test . | -update -- x",
		"test -- -test.v -a -test.run X": "test --verbose --run X | -a",
		"test -ldflags -- -- -v":         "test --ldflags -- | -v",
		"test -cpuprofile=x -verify":     "test --cpuprofile=x | -verify",
	} {
		own, forTests := normalise(newApp(io.Discard, io.Discard).root(), strings.Fields(typed))
		if got := strings.Join(own, " ") + " | " + strings.Join(forTests, " "); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}
