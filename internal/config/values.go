package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/assay-build/assay/internal/event"
)

var (
	wordForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\pL\pN][\pL\pN_-]*$`)
	})
	variableForm = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

const wordHelp = "Use letters, digits, - and _, starting with a letter or digit."

var kindNames = map[unstable.Kind]string{
	unstable.Table: "a table", unstable.Array: "a list", unstable.String: "a string",
	unstable.Bool: "a boolean", unstable.Integer: "a number", unstable.Float: "a fraction",
}

func (n *node) wrongType(want string) event.Diagnostic {
	got := cmp.Or(kindNames[n.kind], "a date or time")
	return invalid(n.line, "%s takes %s, not %s", printable(n.key), want, got)
}

// wrongValue repeats the value, so it is not for that of a variable.
func (n *node) wrongValue(want string) event.Diagnostic {
	if n.kind != unstable.String {
		return n.wrongType(want)
	}
	return invalid(n.line, "%s takes %s, not %q", printable(n.key), want, printable(n.text))
}

// argument reads a string that can be handed to the operating system.
func argument(n *node) (string, error) {
	if n.kind != unstable.String {
		return "", n.wrongType("a string").WithHelp("Write the value as text in quotes.")
	}
	if strings.ContainsRune(n.text, 0) {
		return "", invalid(n.line, "%s has a NUL character in its value", printable(n.key)).WithHelp(`Remove the \u0000.`)
	}
	return n.text, nil
}

func text(n *node) (string, error) {
	s, err := argument(n)
	if err == nil && s == "" {
		return "", invalid(n.line, "%s has an empty value", n.key).WithHelp("Fill it in, or remove it.")
	}
	return s, err
}

func word(n *node) (string, error) {
	if n.kind != unstable.String || !wordForm().MatchString(n.text) {
		return "", n.wrongValue("one word").WithHelp(wordHelp)
	}
	return n.text, nil
}

func boolean(n *node) (bool, error) {
	if n.kind != unstable.Bool {
		return false, n.wrongType("true or false").WithHelp("Write " + n.key + " = true or " + n.key + " = false, without quotes.")
	}
	return n.text == "true", nil
}

// either reads a choice of two words, and says whether it was the second.
func either(usual, other string) func(*node) (bool, error) {
	return func(n *node) (bool, error) {
		choice, err := oneOf(usual, other)(n)
		return choice == other, err
	}
}

// oneOf reads a choice of words. The first is the default.
func oneOf(words ...string) func(*node) (string, error) {
	return func(n *node) (string, error) {
		if last := len(words) - 1; n.kind != unstable.String || !slices.Contains(words, n.text) {
			return "", n.wrongValue(fmt.Sprintf(`"%s" or %q`, strings.Join(words[:last], `", "`), words[last])).WithHelp(fmt.Sprintf("The default is %q.", words[0]))
		}
		return n.text, nil
	}
}

func pattern(n *node) (*regexp.Regexp, error) {
	source, err := text(n)
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile(source)
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, invalid(n.line, "%s is not a regular expression: %s in `%s`", n.key, syntaxErr.Code, printable(syntaxErr.Expr)).
			WithHelp(`It has the syntax of go test -run. Single quotes keep backslashes: name = '^TestV\d+$'.`)
	}
	return re, err
}

func duration(n *node) (time.Duration, error) {
	d, err := time.ParseDuration(n.text)
	if n.kind != unstable.String || err != nil || d <= 0 {
		return 0, n.wrongValue("a duration above zero").WithHelp(`Write a number and a unit (ms, s, m or h) in quotes: "90s", "1h30m".`)
	}
	return d, nil
}

// instant reads a time with its zone, quoted or in TOML's own notation.
func instant(n *node) (time.Time, error) {
	source := n.text
	if n.kind == unstable.DateTime {
		source = strings.ToUpper(strings.Replace(source, " ", "T", 1))
	}
	// With UTC as the fallback, the result does not depend on this machine's zone.
	t, err := time.ParseInLocation(time.RFC3339, source, time.UTC)
	if err != nil {
		return time.Time{}, invalid(n.line, "%s takes an RFC 3339 time: a date, a time with seconds and a zone", n.key).
			WithHelp(`Write it as "2024-02-29T12:00:00Z".`)
	}
	return t, nil
}

func port(n *node) (int, error) {
	const help = "Write a number from 1 to 65535, without quotes."
	if n.kind != unstable.Integer {
		return 0, n.wrongType("a port number").WithHelp(help)
	}
	number, err := strconv.ParseInt(n.text, 0, 32)
	if err != nil || number < 1 || number > 65535 {
		return 0, invalid(n.line, "%s is not a port number", printable(n.text)).WithHelp(help)
	}
	return int(number), nil
}

func ports(n *node) ([]int, error) {
	numbers, err := listOf(port)(n)
	for i, number := range numbers {
		if slices.Contains(numbers[:i], number) {
			return nil, invalid(n.children[i].line, "%s lists %d twice", n.key, number).WithHelp("Keep one of the two.")
		}
	}
	return numbers, err
}

func listOf[T any](read func(*node) (T, error)) func(*node) ([]T, error) {
	return func(n *node) ([]T, error) {
		if n.kind != unstable.Array {
			return nil, n.wrongType("a list").WithHelp("Put the items in brackets, with commas between them: " + n.key + " = [...].")
		}
		var list []T
		for _, item := range n.children {
			value, err := read(item)
			if err != nil {
				return nil, err
			}
			list = append(list, value)
		}
		return list, nil
	}
}

func command(n *node) ([]string, error) {
	args, err := listOf(argument)(n)
	if err == nil && (len(args) == 0 || args[0] == "") {
		return nil, invalid(n.line, "%s names no program", n.key).WithHelp("List the program, then its arguments.")
	}
	return args, err
}

func variableName(n *node) (string, error) {
	name, err := argument(n)
	if err != nil {
		return "", err
	}
	return name, checkVariable(name, n.line)
}

// variablePattern is a name, or the start of names and a *.
func variablePattern(n *node) (string, error) {
	if pattern, err := argument(n); err == nil && strings.HasSuffix(pattern, "*") && variableForm.MatchString(pattern[:len(pattern)-1]+"_") {
		return pattern, nil
	}
	return variableName(n)
}

func checkVariable(name string, line int) error {
	if variableForm.MatchString(name) {
		return nil
	}
	help := "Use letters, digits and _, and do not start with a digit."
	if strings.Contains(name, "=") {
		help = `Give a variable its value under env: env = { NAME = "value" }.`
	}
	return invalid(line, "%q is not a valid name for a variable", printable(name)).WithHelp(help)
}

func variableValue(n *node) (string, error) {
	if err := checkVariable(n.key, n.line); err != nil {
		return "", err
	}
	return argument(n)
}

var variables = tableOf("NAME", variableValue)

// tableOf reads names with their texts, and never repeats a text. Its help shows a sample name.
func tableOf(sample string, read func(*node) (string, error)) func(*node) (map[string]string, error) {
	return func(n *node) (table map[string]string, err error) {
		if n.kind != unstable.Table {
			return nil, n.wrongType("a table").WithHelp("Write " + n.key + " = { " + sample + ` = "value" }.`)
		}
		table = make(map[string]string, len(n.children))
		for _, child := range n.children {
			if table[child.key], err = read(child); err != nil {
				return nil, err
			}
		}
		return table, nil
	}
}
