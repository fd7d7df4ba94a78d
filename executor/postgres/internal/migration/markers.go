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
}

var (
	goose      = tool{"+goose up", "+goose down", "+goose no transaction"}
	dbmate     = tool{"migrate:up", "migrate:down", "transaction:false"}
	sqlMigrate = tool{"+migrate up", "+migrate down", "notransaction"}
	// plain files may still use tern's separator.
	plain = tool{down: "-- create above / drop below ----"}
)

// marker returns the words of a line that is all comment, or nothing.
func marker(line string) string {
	comment, ok := strings.CutPrefix(strings.TrimSpace(line), "--")
	if !ok {
		return ""
	}
	return strings.Join(strings.Fields(strings.ToLower(comment)), " ")
}

func marks(words, marker string) bool {
	rest, ok := strings.CutPrefix(words, marker)
	return ok && marker != "" && (rest == "" || rest[0] == ' ')
}

func toolOf(files []File) tool {
	for _, file := range files {
		for line := range strings.Lines(file.SQL) {
			words := marker(line)
			for _, t := range []tool{goose, dbmate, sqlMigrate} {
				if marks(words, t.up) || marks(words, t.down) {
					return t
				}
			}
		}
	}
	return plain
}

// upPart blanks the lines that the tool would not apply on the way up. goose's
// StatementBegin needs no care, since statements are split by their syntax.
func (t tool) upPart(file File) (File, error) {
	var sql, preamble strings.Builder
	up, marked, substituting := t == plain, t == plain, false
	number := 0
	for line := range strings.Lines(file.SQL) {
		number++
		switch words := marker(line); {
		case marks(words, t.up):
			up, marked = true, true
			file.NoTransaction = file.NoTransaction || slices.Contains(strings.Fields(words), t.noTransaction)
		case marks(words, t.down):
			up = false
		case t == goose && words == t.noTransaction:
			file.NoTransaction = true
		case t == goose && marks(words, "+goose envsub"):
			substituting = strings.HasSuffix(words, " on")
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
	return file, nil
}
