package script

import (
	"slices"
	"strings"
)

// Mention is a place where a statement names a database or a role.
type Mention struct {
	Name string
	// Start and End are offsets in the statement.
	Start, End int
	// Movable says that the statement only changes the database's settings, rights
	// or labels, and that another name can be put in this place.
	Movable bool
}

// In returns the statement with another name in the place.
func (m Mention) In(text, other string) string { return text[:m.Start] + Name(other) + text[m.End:] }

// tokens is a text's Words with the kind and offset of each.
type tokens struct {
	Words
	kinds  []kind
	starts []int
}

func scan(text string) tokens {
	t := tokens{Words: Head(text, len(text))}
	for at := 0; at < len(text); {
		kind, n := next(text[at:], false)
		if kind != blank {
			t.kinds, t.starts = append(t.kinds, kind), append(t.starts, at)
		}
		at += n
	}
	return t
}

func (t tokens) mention(i int) (Mention, bool) {
	if i >= len(t.Words) || t.kinds[i] != word && t.kinds[i] != name {
		return Mention{}, false
	}
	return Mention{Name: Unquoted(t.Words[i]), Start: t.starts[i], End: t.starts[i] + len(t.Words[i])}, true
}

// CreatedRole returns the role that a CREATE ROLE, USER or GROUP statement makes.
func CreatedRole(text string) (Mention, bool) {
	w := Head(text, 4)
	if len(w) < 3 || w[0] != "create" || !slices.Contains([]string{"role", "user", "group"}, w[1]) ||
		w.Starts("create", "user", "mapping", "for") || w.Starts("create", "user", "mapping", "if") {
		return Mention{}, false
	}
	return scan(text).mention(2)
}

// Databases returns the databases that a statement creates, drops or changes, in
// order. It sees those that a DO block spells out, and none whose name is computed.
func Databases(text string) []Mention {
	switch w := Head(text, 1); {
	case len(w) == 0, !slices.Contains([]string{"create", "drop", "alter", "comment", "security", "grant", "revoke", "do"}, w[0]),
		!strings.Contains(lower(text), "database"):
		return nil
	case w[0] == "do":
		return inBlock(scan(text), 0)
	}
	return scan(text).databases(0)
}

// databases reads the statement that starts at a token.
func (t tokens) databases(first int) []Mention {
	w, at, movable := t.Words[first:], 0, true
	switch {
	case w.Starts("drop", "database", "if", "exists"):
		at, movable = 4, false
	case w.Starts("create", "database"), w.Starts("drop", "database"):
		at, movable = 2, false
	case w.Starts("alter", "database"):
		at, movable = 2, len(w) > 3 && (w[3] == "set" || w[3] == "reset") && !w[3:].Starts("set", "tablespace")
	case w.Starts("alter", "role"), w.Starts("alter", "user"):
		if len(w) > 3 && w[3:].Starts("in", "database") {
			at = 5
		}
	case w.Starts("comment", "on"), w.Starts("security", "label"), w.Starts("grant"), w.Starts("revoke"):
		// A table can be called database too.
		on := slices.IndexFunc(w, func(word string) bool { return word == "on" || word == ";" })
		if on > 0 && len(w) > on+2 && w[on:].Starts("on", "database") && w[on+2] != "to" && w[on+2] != "from" {
			at = on + 2
		}
	}
	var mentions []Mention
	for ; at > 0; at += 2 {
		m, ok := t.mention(first + at)
		if !ok {
			break
		}
		m.Movable = movable
		if mentions = append(mentions, m); !w[at+1:].Starts(",") {
			break
		}
	}
	return mentions
}

// inBlock searches the body of a DO block, and the strings that this executes.
func inBlock(t tokens, depth int) (mentions []Mention) {
	const deepest = 4
	for i, token := range t.Words {
		executed := depth == 0 || i > 0 && t.Words[i-1] == "execute" || i > 2 && t.Words[i-3:].Starts("execute", "format", "(")
		if t.kinds[i] == literal && executed && depth < deepest {
			mentions = append(mentions, inBlock(scan(content(token)), depth+1)...)
		}
		for _, m := range t.databases(i) {
			// These are the remains of "%I" and of '"' || name || '"'.
			if m.Name != "" && !strings.Contains(m.Name, "%") {
				mentions = append(mentions, Mention{Name: m.Name})
			}
		}
	}
	return mentions
}

// content returns roughly what a string holds: backslashes stay.
func content(token string) string {
	if token[0] == '$' {
		tag := dollarTag(token)
		return strings.TrimSuffix(token[len(tag):], tag)
	}
	_, inner, _ := strings.Cut(token, "'")
	return strings.ReplaceAll(strings.TrimSuffix(inner, "'"), "''", "'")
}
