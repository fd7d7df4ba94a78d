package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// rerun returns the command that runs test again, narrowed to the subtest
// with the given full name if that is not the test's own.
func (o Options) rerun(test *event.Test, name string, seed int64) string {
	if !isGo(test) {
		name = test.Name // Other tools have no way to run a subtest.
	}
	own := slices.IndexFunc(o.RerunFlags, func(f string) bool { return f == "--" || f == "-args" || f == "--args" })
	if own < 0 {
		own = len(o.RerunFlags)
	}
	target := o.target(test)
	walk(&test.Verdict, func(v *event.Verdict) {
		// Ginkgo chooses a spec by its place.
		if f := v.Failure; name != test.Name && v.Name == name && f != nil && f.Spec != nil {
			target, name = position(o.fileTarget(f.Spec.File), f.Spec.Line, 0)+test.Variant, test.Name
		}
	})
	if name != test.Name && strings.Contains(test.Name, "/") {
		target, name = idOf(test, name), test.Name // A target's subtest would take the place of -run.
	}
	words := slices.Concat(o.prefix(), []string{target, "--seed", strconv.FormatInt(seed, 10)}, o.RerunFlags[:own])
	if name != test.Name {
		// The last -run wins, so this overrides one among the repeated flags.
		words = append(words, "-run", event.RunPattern(name))
	}
	return shellLine(append(words, o.RerunFlags[own:]...))
}

func isGo(test *event.Test) bool { return test.Tool == "go" || test.Tool == "" }

// target names a test for a command in the user's folder. It holds no line
// number, which would stand for another test after an edit.
func (o Options) target(test *event.Test) string {
	file, name := packageOf(test), ":"+test.Name
	switch {
	case isGo(test) && test.Name != "init", test.Tool == "command":
		return test.ID // It starts from the workspace's root, in any folder.
	case isGo(test):
		// A package without tests fails as init, and its file is the target.
		file, name = test.File, ""
	case strings.HasPrefix(test.Name, ":") || strings.Trim(test.Name, "+-0123456789") == "":
		name = ":" + name // After one colon, a number is a line.
	}
	return o.fileTarget(file) + name + test.Variant
}

// fileTarget spells a file from the user's folder, where it is looked for first.
func (o Options) fileTarget(file string) string {
	if file = o.pathFrom(cmp.Or(o.RunDir, o.Dir), file); !isDotted(file) && !filepath.IsAbs(file) {
		file = "./" + file
	}
	return file
}

// showCommand returns the command that prints all of a test's report.
func (o Options) showCommand(test *event.Test) string {
	prefix := o.prefix()
	return shellLine(slices.Concat(prefix[:len(prefix)-1], []string{"show", o.target(test)}))
}

func shellLine(words []string) string { return strings.Join(texts(words, shellWord), " ") }

// shellWord quotes a word so that a POSIX shell gives it back unchanged.
func shellWord(word string) string {
	// zsh expands a leading "=".
	if word != "" && word[0] != '=' && strings.IndexFunc(word, needsQuotes) < 0 {
		return word
	}
	if printable.IsPlain(word) {
		// Empty quotes keep "##[" from being defused, which would change the word.
		return "'" + respellBracket(strings.ReplaceAll(word, "'", `'\''`), "''[") + "'"
	}
	// A control character survives neither a terminal nor a clipboard, and not
	// every sh has $'...', so printf spells it.
	body := strings.TrimRight(word, "\n")
	var b strings.Builder
	b.WriteString(`"$(printf '`)
	for i, c := range []byte(body) {
		if needsQuotes(rune(c)) || c == '%' || (i == 0 && c == '-') {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	b.WriteString(`')"`)
	if len(body) < len(word) {
		// Command substitution drops trailing newlines.
		b.WriteString("'" + word[len(body):] + "'")
	}
	return b.String()
}

func needsQuotes(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("_-./:,=+@%", r)
}
