package script

import (
	"slices"
	"strings"
)

// Effect is what a statement does to a session's transaction, or outside one.
type Effect int

// The effects. A statement that Writes outside a transaction commits by itself.
const (
	Reads Effect = iota
	Writes
	Begins
	Commits
	RollsBack
)

// writers are the server's own functions that change data, or tell other sessions of a change.
var writers = []string{"nextval", "setval", "pg_notify", "lo_creat", "lo_create", "lo_from_bytea", "lo_import", "lo_put", "lo_unlink"}

// EffectOf judges a statement by its words, and errs towards Writes. It also returns
// a short name for it, which holds no value. writes says whether a function can write.
func EffectOf(text string, writes func(function string) bool) (Effect, string) {
	w := Head(text, len(text))
	for w.Starts("(") {
		w = w[1:]
	}
	if len(w) == 0 {
		return Reads, ""
	}
	chains := slices.Contains(w, "chain") && !slices.Contains(w, "no")
	switch w[0] {
	case "begin", "start":
		return Begins, ""
	case "commit", "end":
		return Commits, "COMMIT"
	case "rollback", "abort":
		if chains || slices.Contains(w, "to") {
			return Reads, ""
		}
		return RollsBack, ""
	case ";", "set", "reset", "show", "discard", "deallocate", "prepare", "listen", "unlisten", "declare", "fetch", "move", "close":
		return Reads, ""
	case "select", "with", "values", "table", "explain", "copy":
		return w.query(writes, strings.HasSuffix(text, " ..."))
	}
	return Writes, w.title()
}

// query looks for what makes a query write. cut says that its end is not known.
func (w Words) query(writes func(string) bool, cut bool) (Effect, string) {
	for i := 1; i < len(w); i++ {
		locks := w[i-1] == "for" || w[i-1] == "key"
		switch {
		case slices.Contains([]string{"insert", "update", "delete", "merge"}, w[i]) && !locks:
			return Writes, w[i:].title()
		case w[i] == "(" && (slices.Contains(writers, w[i-1]) || writes(Unquoted(w[i-1]))):
			return Writes, "SELECT " + w[i-1]
		case w[i] == "into", w[0] == "copy" && w[i] == "stdin":
			cut = true
		}
	}
	if cut {
		return Writes, strings.ToUpper(w[0])
	}
	return Reads, ""
}

// title gives a statement's verb and, for those that change rows, its table.
func (w Words) title() string {
	size := map[string]int{"insert": 2, "delete": 2, "merge": 2, "update": 1, "call": 1}[w[0]]
	if size == 0 || len(w) <= size {
		return strings.ToUpper(w[0])
	}
	name := w[size]
	if len(w) > size+2 && w[size+1] == "." {
		name += "." + w[size+2]
	}
	return strings.ToUpper(strings.Join(w[:size], " ")) + " " + name
}
