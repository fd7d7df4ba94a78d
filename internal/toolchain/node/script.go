package node

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// word is one word of a shell's command, without its quotes.
type word struct {
	text string
	// pattern says that a shell would match it against files, and dynamic that
	// only a shell knows its value.
	pattern, dynamic bool
}

// split takes a script apart into its simple commands, without their redirections.
func split(script string) (commands [][]word) {
	var (
		command         []word
		current         word
		text            []byte
		begun, redirect bool
		quote           byte
	)
	endWord := func() {
		if current.text = string(text); begun && !redirect {
			command = append(command, current)
		}
		current, text, begun, redirect = word{}, nil, false, redirect && !begun
	}
	endCommand := func() {
		if endWord(); command != nil {
			commands = append(commands, command)
		}
		command, redirect = nil, false
	}
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && i+1 < len(script) && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", script[i+1]) >= 0):
			i++
			text, begun = append(text, script[i]), true
		case quote == 0 && (c == '\'' || c == '"'):
			quote, begun = c, true
		case quote == 0 && (c == ' ' || c == '\t' || c == '\r'):
			endWord()
		case quote == 0 && (c == '<' || c == '>'):
			begun = begun && strings.Trim(string(text), "012") != ""
			endWord()
			if redirect = true; strings.HasPrefix(script[i+1:], "&") {
				i++
			}
		case quote == 0 && strings.IndexByte("&|;()\n", c) >= 0:
			endCommand()
		default:
			current.pattern = current.pattern || quote == 0 && strings.IndexByte("*?[", c) >= 0
			current.dynamic = current.dynamic || quote != '\'' && (c == '$' || c == '`')
			text, begun = append(text, c), true
		}
	}
	endCommand()
	return commands
}

// call is how one of a project's scripts starts a tool.
type call struct {
	env       []toolchain.Variable
	nodeFlags []string
	args      []word
	// dynamic says that a part of it is known only to a shell.
	dynamic bool
}

var (
	assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	// wrappers run the command that follows them.
	wrappers = strings.Fields("bunx c8 cross-env env node npx nyc pnpm yarn")
	// starters run the scripts that they name.
	starters = strings.Fields("bun npm npm-run-all pnpm run-p run-s yarn")
	// elsewhere are the flags that make a starter run another package's scripts.
	elsewhere = strings.Fields("-r --recursive -F --filter -C --dir -w --workspace --workspaces -ws --prefix workspace workspaces")
)

// findCall returns the first use of a tool in a script, or in those that it starts.
func (m manifest) findCall(tool, script string, seen ...string) (call, bool) {
	if slices.Contains(seen, script) {
		return call{}, false
	}
	for _, words := range split(m.Scripts[script]) {
		if words[0].text == "cd" {
			break
		}
		c, words := leadingVariables(words)
		if len(words) == 0 || slices.Contains(starters, words[0].text) && slices.ContainsFunc(words, func(w word) bool { return w.among(elsewhere) }) {
			continue
		}
		if at := startOf(tool, words); at >= 0 {
			if words[0].text == "node" && at > 0 {
				c.nodeFlags = call{args: words[1:at]}.literal()
			}
			return c.with(words[at+1:]), true
		}
		if !slices.Contains(starters, words[0].text) {
			continue
		}
		for _, w := range words[1:] {
			if inner, ok := m.findCall(tool, w.text, append(slices.Clip(seen), script)...); ok {
				inner.env, inner.dynamic = append(c.env, inner.env...), inner.dynamic || c.dynamic
				if at := slices.Index(words, word{text: "--"}); at >= 0 {
					inner = inner.with(words[at+1:])
				}
				return inner, true
			}
		}
	}
	return call{}, false
}

// verbs are the words that make a runtime run tests.
var verbs = map[string]string{"node": "--test", "bun": "test"}

// startOf returns the index of the word of a simple command that starts a tool, or -1.
func startOf(tool string, words []word) int {
	at := slices.IndexFunc(words, func(w word) bool { return w.names(tool) })
	if at < 0 || at > 0 && !slices.Contains(wrappers, words[0].text) {
		return -1
	} else if verb := verbs[tool]; verb != "" && (!slices.Contains(words[at+1:], word{text: verb}) || words[at+1].text == "run") {
		return -1
	}
	return at
}

func leadingVariables(words []word) (c call, rest []word) {
	for ; len(words) > 0; words = words[1:] {
		if w := words[0]; assignment.MatchString(w.text) {
			name, value, _ := strings.Cut(w.text, "=")
			// The user's own NODE_OPTIONS are commonly kept this way.
			if own := "$" + name; strings.Count(value, "$") == 1 && strings.Contains(value, own) {
				value, w.dynamic = strings.Replace(value, own, os.Getenv(name), 1), false
			}
			c.env, c.dynamic = append(c.env, toolchain.Variable{Name: name, Value: value}), c.dynamic || w.dynamic
		} else if w.text != "cross-env" && w.text != "env" {
			break
		}
	}
	return c, words
}

func (c call) with(args []word) call {
	c.args = slices.Concat(c.args, args)
	c.dynamic = c.dynamic || slices.ContainsFunc(args, func(w word) bool { return w.dynamic })
	return c
}

func (w word) names(tool string) bool {
	return strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(path.Base(w.text), ".js"), ".mjs"), "_") == tool
}

func (w word) among(flags []string) bool {
	name, _, _ := strings.Cut(w.text, "=")
	return slices.Contains(flags, name)
}

// without leaves out some switches, and some flags with their values.
func (c call) without(switches, valued string) call {
	var kept []word
	for i := 0; i < len(c.args); i++ {
		if w := c.args[i]; w.among(strings.Fields(valued)) && !strings.Contains(w.text, "=") {
			i++
		} else if !w.among(strings.Fields(switches + " " + valued)) {
			kept = append(kept, w)
		}
	}
	c.args = kept
	return c
}

// separate tells flags, of which valued ones may take the next word, from the other arguments.
func (c call) separate(valued []string) (flags, rest call) {
	for i, w := range c.args {
		if strings.HasPrefix(w.text, "-") || i > 0 && slices.Contains(valued, c.args[i-1].text) {
			flags.args = append(flags.args, w)
		} else {
			rest.args = append(rest.args, w)
		}
	}
	return flags, rest
}

// pathValued are the runners' flags whose next word may be a path, and is no place to search.
var pathValued = strings.Fields("-c --config -r --root --rootDir --require --import --file --preload --project --setupFiles --exclude --ignore --loader")

// within makes a runner search one path in place of those that the script names.
func (c call) within(dir, path string) call {
	var kept []word
	for i, w := range c.args {
		isPath := w.pattern || strings.ContainsAny(w.text, "*/") || adapter.Exists(dir, w.text)
		if !isPath || strings.HasPrefix(w.text, "-") || i > 0 && slices.Contains(pathValued, c.args[i-1].text) {
			kept = append(kept, w)
		}
	}
	name, _ := filepath.Rel(dir, path) // Both are absolute.
	c.args = slices.Insert(kept, 0, word{text: name})
	return c
}

// expanded gives the arguments as a shell in dir would.
func (c call) expanded(dir string) (args []string) {
	quoted := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
	for _, w := range c.args {
		var matches []string
		if w.pattern {
			found, _ := filepath.Glob(filepath.Join(quoted, w.text)) // A bad pattern stands for itself.
			for _, match := range found {
				if name, err := filepath.Rel(dir, match); err == nil && filepath.Base(name)[0] != '.' {
					matches = append(matches, name)
				}
			}
		}
		if matches == nil {
			matches = []string{w.text}
		}
		args = append(args, matches...)
	}
	return args
}

// literal gives the arguments with their patterns as they were written.
func (c call) literal() (args []string) {
	for _, w := range c.args {
		args = append(args, w.text)
	}
	return args
}
