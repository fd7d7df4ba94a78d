package config

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/assay-build/assay/internal/event"
)

// node is a TOML value that knows its line, which go-toml's decoder forgets.
type node struct {
	// kind is Table for every form of table and Array for every form of array.
	kind unstable.Kind
	// key is the name that the value, or the array holding it, was given.
	key  string
	line int
	text string
	// children are in the order of the file. byKey indexes those of a table.
	children []*node
	byKey    map[string]*node
}

// parseDocument gives the root table of a well-formed file.
func parseDocument(data []byte) (*node, error) {
	// Only the decoder applies TOML's rules on redefined keys and tables.
	var checked map[string]any
	if err := toml.Unmarshal(data, &checked); err != nil {
		return nil, syntaxError(err)
	}
	var b builder
	for i, c := range data {
		if c == '\n' {
			b.lineEnds = append(b.lineEnds, uint32(i))
		}
	}
	root := &node{kind: unstable.Table}
	section := root
	var parser unstable.Parser
	for parser.Reset(data); parser.NextExpression(); {
		switch expr := parser.Expression(); expr.Kind {
		case unstable.Table:
			section, _ = b.descend(root, expr)
		case unstable.ArrayTable:
			array, line := b.descend(root, expr)
			section = &node{kind: unstable.Table, key: array.key, line: line}
			array.kind, array.children = unstable.Array, append(array.children, section)
		case unstable.KeyValue:
			b.assign(section, expr)
		}
	}
	if err := parser.Error(); err != nil {
		return nil, syntaxError(err)
	}
	return root, nil
}

// quotedInput matches where go-toml's messages quote a character or a number.
var quotedInput = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s):? (but got )?U\+[0-9A-F]{4,}( '.')?|: strconv\..*`)
})

func syntaxError(err error) error {
	line := 0
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decodeErr.Position()
	}
	message := strings.TrimPrefix(err.Error(), "toml: ")
	if strings.Contains(message, " already ") {
		return invalid(line, "%s", printable(message)).WithHelp("Keep one of the two.")
	}
	// What is quoted may be part of a secret.
	return invalid(line, "invalid TOML: %s", quotedInput().ReplaceAllString(message, "")).
		WithHelp(`Write each setting as key = value, with text in quotes: timeout = "5m".`)
}

type builder struct{ lineEnds []uint32 }

func (b *builder) line(n *unstable.Node) int {
	before, _ := slices.BinarySearch(b.lineEnds, n.Raw.Offset)
	return before + 1
}

// descend follows expr's dotted key from table, making the tables on the way.
func (b *builder) descend(table *node, expr *unstable.Node) (found *node, line int) {
	for keys := expr.Key(); keys.Next(); {
		if table.kind == unstable.Array && len(table.children) > 0 {
			table = table.children[len(table.children)-1]
		}
		line = b.line(keys.Node())
		table = table.child(string(keys.Node().Data), line)
	}
	return table, line
}

func (n *node) child(key string, line int) *node {
	if n.byKey == nil {
		n.byKey = map[string]*node{}
	}
	if n.byKey[key] == nil {
		n.byKey[key] = &node{kind: unstable.Table, key: key, line: line}
		n.children = append(n.children, n.byKey[key])
	}
	return n.byKey[key]
}

func (b *builder) assign(table *node, keyValue *unstable.Node) {
	target, _ := b.descend(table, keyValue)
	b.fill(target, keyValue.Value())
}

func (b *builder) fill(n *node, value *unstable.Node) {
	switch n.kind = value.Kind; value.Kind {
	case unstable.InlineTable:
		n.kind = unstable.Table
		for pairs := value.Children(); pairs.Next(); {
			b.assign(n, pairs.Node())
		}
	case unstable.Array:
		for items := value.Children(); items.Next(); {
			// A value with no position of its own takes the array's.
			item := &node{key: n.key, line: max(n.line, b.line(items.Node()))}
			b.fill(item, items.Node())
			n.children = append(n.children, item)
		}
	default:
		n.text = string(value.Data)
	}
}

const (
	testHeader     = "[test]"
	ruleHeader     = "[[test.rule]]"
	postgresHeader = "[postgres]"
	serviceHeader  = "[service.NAME]"
)

// unknownKey reports n, a key of the section with that header and those keys.
func unknownKey(n *node, header string, known []string) error {
	key, place := printable(n.key), "in "+header
	if header == "" {
		place = "at the top level"
	}
	nearest := event.Nearest(key, known)
	help := "The keys here are " + strings.Join(known, ", ") + "."
	if home := homeOf(key); home != "" {
		help = key + " belongs under " + home + ". " + help
	}
	return invalid(n.line, "unknown key %q %s; the nearest known key is %q", key, place, nearest).WithHelp(help)
}

// homeOf gives the header of the first section that has key, if any does.
func homeOf(key string) string {
	switch {
	case new(Test).keys()[key] != nil:
		return testHeader
	case new(Rule).keys()[key] != nil:
		return ruleHeader
	case new(Postgres).keys()[key] != nil:
		return postgresHeader
	case new(Service).keys()[key] != nil:
		return serviceHeader
	case new(Action).keys()[key] != nil:
		return "[action.NAME]"
	case new(Suite).keys()[key] != nil:
		return "[suite.NAME]"
	}
	return ""
}

// printable makes text from the file fit for a one-line message. It stops at an
// equals sign, since what follows in "NAME=value" may be a secret.
func printable(s string) string {
	const limit = 80
	if name, _, found := strings.Cut(s, "="); found {
		s = name + "=..."
	}
	if runes := []rune(s); len(runes) > limit {
		s = string(runes[:limit]) + "..."
	}
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, s)
}
