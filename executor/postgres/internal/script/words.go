package script

import (
	"slices"
	"strings"
)

// Words is the start of a statement, a token each: unquoted words in lower
// case, and everything else as written.
type Words []string

// Head returns up to limit tokens from the start of a statement.
func Head(text string, limit int) Words {
	var words Words
	for text != "" && len(words) < limit {
		kind, n := next(text, false)
		switch kind {
		case blank:
		case word:
			words = append(words, lower(text[:n]))
		default:
			words = append(words, text[:n])
		}
		text = text[n:]
	}
	return words
}

// Starts reports whether the words begin with these keywords.
func (w Words) Starts(keywords ...string) bool {
	return len(w) >= len(keywords) && slices.Equal(w[:len(keywords)], keywords)
}

// RefusesTransaction reports whether a statement cannot, or should not, run in
// a transaction that it did not ask for.
func RefusesTransaction(text string) bool {
	w := Head(text, 16)
	if len(w) == 0 {
		return false
	}
	switch w[0] {
	case "begin", "start", "commit", "end", "rollback", "abort", "vacuum", "reindex", "cluster", "discard":
		return true
	case "create", "drop", "alter":
		if len(w) > 1 && slices.Contains([]string{"database", "tablespace", "subscription", "system"}, w[1]) {
			return true
		}
		// An enum's new value cannot be used before it is committed.
		return slices.Contains(w, "concurrently") || w.Starts("alter", "type") && slices.Contains(w, "value")
	}
	return false
}

// CreatedDatabase returns the name that a CREATE DATABASE statement gives.
func CreatedDatabase(text string) (string, bool) {
	if !Head(text, 1).Starts("create") {
		return "", false
	}
	w := Head(text, 3)
	if len(w) < 3 || w[1] != "database" {
		return "", false
	}
	if inner, ok := strings.CutPrefix(w[2], `"`); ok {
		return strings.ReplaceAll(strings.TrimSuffix(inner, `"`), `""`, `"`), true
	}
	return w[2], true
}

// ReadsFiles reports whether SQL seems to have the server read a file or run a
// program. It looks into the bodies of routines too, so it errs towards yes.
func ReadsFiles(text string) bool {
	text = lower(text)
	for _, name := range []string{"pg_read_file", "pg_read_binary_file", "pg_stat_file", "pg_ls_dir", "lo_import", "file_fdw"} {
		if strings.Contains(text, name) {
			return true
		}
	}
	for {
		at := strings.Index(text, "copy")
		if at < 0 {
			return false
		}
		alone := at == 0 || !isLetter(text[at-1])
		if text = text[at:]; alone && copiesFile(text) {
			return true
		}
		text = text[len("copy"):]
	}
}

// copiesFile looks for COPY name [(columns)] FROM a file or a program, or for
// COPY ... TO PROGRAM.
func copiesFile(text string) bool {
	const longestHead = 4096
	var previous string
	depth, outside := 0, 0
	for text = text[:min(len(text), longestHead)]; text != "" && outside < 12; {
		kind, n := next(text, false)
		token := text[:n]
		switch text = text[n:]; {
		case kind == blank:
			continue
		case outside == 0 && token != "copy", token == ";", depth < 0:
			return false
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth > 0:
		case previous == "from" || previous == "to":
			// The percent sign is a placeholder of format().
			return token == "program" || previous == "from" && (kind == literal || token == "%")
		case kind == literal:
			return false
		default:
			outside++
		}
		previous = token
	}
	return false
}

// WithoutPasswords hides each string that follows the word PASSWORD.
func WithoutPasswords(text string) string {
	var out strings.Builder
	for secret := false; text != ""; {
		kind, n := next(text, false)
		token := text[:n]
		text = text[n:]
		if secret && kind == literal {
			token = "'***'"
		}
		if kind != blank {
			secret = is(token, "password")
		}
		out.WriteString(token)
	}
	return out.String()
}

// Name quotes any text as an identifier.
func Name(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
