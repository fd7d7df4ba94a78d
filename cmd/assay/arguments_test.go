package main

import (
	"io"
	"os/exec"
	"regexp"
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

// Nothing that the go command documents may be unknown to assay, which would leave it to the tests as their own.
func TestEveryFlagOfGoTestIsTaken(t *testing.T) {
	manual, root, seen := readAll(t, "../../docs/commands.md"), newApp(io.Discard, io.Discard).root(), 0
	for _, topic := range []string{"testflag", "build", "test"} {
		help, err := exec.Command("go", "help", topic).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^\t(-\w+)( \S.*)?$`).FindAllStringSubmatch(string(help), -1) {
			name, typed := match[1], []string{"test", match[1]}
			if seen++; match[2] != "" {
				typed = append(typed, "1")
			}
			own, forTests := normalise(root, typed)
			cmd, rest, _ := root.Find(own)
			if err := cmd.ParseFlags(rest); err != nil || len(forTests)+len(cmd.Flags().Args()) > 0 {
				t.Errorf("%s: assay takes %q and leaves %q: %v", name, own, forTests, err)
			}
			if !regexp.MustCompile(`[\s\x60]` + name + `[\s\x60]`).MatchString(manual) {
				t.Errorf("docs/commands.md does not say what %s does", name)
			}
		}
	}
	if seen < 60 {
		t.Errorf("only %d flags were found in the help", seen)
	}
}
