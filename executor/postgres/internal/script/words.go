package script

import (
	"regexp"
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
// a transaction that it did not ask for. Where that depends on more than its first
// words, the answer is no, and the server's own refusal tells.
func RefusesTransaction(text string) bool {
	w := Head(text, 16)
	if len(w) == 0 {
		return false
	}
	switch w[0] {
	case "begin", "start", "commit", "end", "rollback", "abort", "vacuum":
		return true
	case "create", "drop":
		return len(w) > 1 && (w[1] == "database" || w[1] == "tablespace") || slices.Contains(w, "concurrently")
	case "alter", "reindex", "discard":
		return w.Starts("alter", "system") || w.Starts("discard", "all") || slices.Contains(w, "concurrently")
	}
	return false
}

// CreatedDatabase returns the name that a CREATE DATABASE statement gives.
func CreatedDatabase(text string) (string, bool) {
	w := Head(text, 3)
	if len(w) < 3 || !w.Starts("create", "database") {
		return "", false
	}
	return Unquoted(w[2]), true
}

// Unquoted returns the name that one of Words stands for.
func Unquoted(word string) string {
	if inner, ok := strings.CutPrefix(word, `"`); ok {
		return strings.ReplaceAll(strings.TrimSuffix(inner, `"`), `""`, `"`)
	}
	return word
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
	// No list of columns is longer. Past it, the answer is not worth the search.
	const longestHead = 128 << 10
	var previous string
	depth, outside := 0, 0
	for size := len(text); text != "" && outside < 12; {
		if size-len(text) > longestHead {
			return true
		}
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

// WithoutPasswords hides each string that follows the word PASSWORD, also in the
// body of a routine, and each string that holds a password. Lines keep their numbers.
func WithoutPasswords(text string) string { return hide(text, 0, func(string) {}) }

// WithoutPasswordsOf hides a statement's passwords in what the server said of it.
func WithoutPasswordsOf(statement, message string) string {
	hide(statement, 0, func(token string) { message = strings.ReplaceAll(message, token, hidden) })
	if start, quote, ok := strings.Cut(message, `at or near "`); ok {
		// A string that never ends is quoted with all that follows it.
		if at := innerPassword.FindStringIndex(quote); at != nil {
			return start + `at or near "` + quote[:at[0]] + `..."`
		}
	}
	return message
}

const hidden = "'***'"

// innerPassword finds a password in a connection string, or in quoted SQL.
var innerPassword = regexp.MustCompile(`(?i)\bpassword\s*(=|e?\\?'.)|://[^\s:/@]*:[^\s/]+@`)

func hide(text string, depth int, found func(token string)) string {
	const deepest = 8
	var out strings.Builder
	for secret := false; text != ""; {
		kind, n := next(text, false)
		token := text[:n]
		text = text[n:]
		switch body := kind == literal && token[0] == '$' && depth < deepest; {
		case body && !secret:
			tag := dollarTag(token)
			inner, closed := strings.CutSuffix(token[len(tag):], tag)
			if token = tag + hide(inner, depth+1, found); closed {
				token += tag
			}
		case secret && (kind == literal || kind == name), kind == literal && innerPassword.MatchString(token):
			found(token)
			token = hidden + strings.Repeat("\n", strings.Count(token, "\n"))
		}
		if kind != blank && token != "=" {
			secret = is(token, "password")
		}
		out.WriteString(token)
	}
	return out.String()
}

// dollarTag returns the $tag$ that starts a string.
func dollarTag(token string) string { return token[:strings.IndexByte(token[1:], '$')+2] }

// Name quotes any text as an identifier.
func Name(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

// Literal quotes any text as a string, whatever standard_conforming_strings is.
func Literal(text string) string {
	return `E'` + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + `'`
}
