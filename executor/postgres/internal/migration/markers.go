package migration

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/script"
)

// tool is a convention for marking a file's up and down parts with comments.
type tool struct {
	// up and down are the markers, in lower case and with single spaces.
	up, down string
	// noTransaction is a marker of its own, or an option after up.
	noTransaction string
	// prefix starts the markers of a tool that ends statements by lines, and not by syntax.
	prefix string
}

var (
	goose         = tool{"+goose up", "+goose down", "+goose no transaction", "+goose"}
	sqlMigrate    = tool{"+migrate up", "+migrate down", "notransaction", "+migrate"}
	dbmate        = tool{up: "migrate:up", down: "migrate:down", noTransaction: "transaction:false"}
	nodePgMigrate = tool{up: "up migration", down: "down migration"}
	// plain files may still use tern's separator.
	plain = tool{down: "create above / drop below ----"}
)

// marker returns the words of a line that is all comment, or nothing.
func marker(line string) string {
	comment, ok := strings.CutPrefix(strings.TrimSpace(line), "--")
	if !ok {
		return ""
	}
	return strings.Join(strings.Fields(strings.ToLower(strings.TrimLeft(comment, "- \t"))), " ")
}

func (t tool) marks(words, marker string) bool {
	rest, ok := strings.CutPrefix(words, marker)
	return ok && marker != "" && (rest == "" || rest[0] == ' ' || t == nodePgMigrate)
}

// isGuess says that files which look like this tool's may be any other's.
func (t tool) isGuess() bool { return t == plain || t == nodePgMigrate }

// toolOf leaves node-pg-migrate to the last, since its markers are also what people write as comments.
func toolOf(files ...File) tool {
	found := plain
	for _, file := range files {
		for line := range strings.Lines(file.SQL) {
			words := marker(line)
			for _, t := range []tool{goose, dbmate, sqlMigrate} {
				if t.marks(words, t.up) || t.marks(words, t.down) {
					return t
				}
			}
			if nodePgMigrate.marks(words, nodePgMigrate.up) {
				found = nodePgMigrate
			}
		}
	}
	return found
}

// upPart blanks the lines that the tool would not apply on the way up.
func (t tool) upPart(file File) (File, error) {
	if t == nodePgMigrate && toolOf(file) == plain {
		t = plain // It takes a file without markers whole.
	}
	var sql, preamble strings.Builder
	var blocks blocks
	up, marked, substituting := t == plain, t == plain, false
	number := 0
	for line := range strings.Lines(file.SQL) {
		number++
		switch words := marker(line); {
		case t.marks(words, t.up):
			if marked {
				line = ";\n" // dbmate sends each part by itself.
			}
			up, marked = true, true
			file.NoTransaction = file.NoTransaction || slices.Contains(strings.Fields(words), t.noTransaction)
		case t.marks(words, t.down):
			up, marked = false, marked || t == nodePgMigrate
		case t == goose && words == t.noTransaction:
			file.NoTransaction = true
		case t == goose && t.marks(words, "+goose envsub"):
			substituting = strings.HasSuffix(words, " on")
		case t.prefix != "" && t.marks(words, t.prefix+" statementbegin"):
			blocks.begin(number)
		case t.prefix != "" && t.marks(words, t.prefix+" statementend"):
			blocks.end(number)
			line = ";\n"
		case up && substituting && strings.Contains(line, "$"):
			return file, problem.At(file.Path, number, "the migration substitutes environment variables", useCommand)
		}
		if up {
			sql.WriteString(line)
		} else {
			sql.WriteByte('\n')
		}
		if !marked {
			preamble.WriteString(line)
		}
	}
	if stray := script.Split(preamble.String()); len(stray) > 0 {
		return file, problem.At(file.Path, stray[0].Line, "the statement does not follow a `-- "+t.up+"` line",
			"Add that line, as the other migrations have it.")
	}
	// The length of a down part is not in the digest.
	file.SQL = strings.TrimRight(sql.String(), "\n") + "\n"
	if err := refuseDownPart(file, false); err != nil || t.prefix == "" {
		return file, err
	}
	return file, blocks.check(file, t.prefix)
}
