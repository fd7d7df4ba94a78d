package migration

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/script"
)

// blocks are the lines between StatementBegin and StatementEnd, for goose and sql-migrate.
type blocks struct {
	spans [][2]int
	// open is the line of a StatementBegin that has yet to end, or 0.
	open int
}

func (b *blocks) begin(line int) {
	if b.open == 0 {
		b.open = line
	}
}

func (b *blocks) end(line int) {
	if b.open > 0 {
		b.spans, b.open = append(b.spans, [2]int{b.open, line}), 0
	}
}

func (b *blocks) hold(line int) bool {
	return slices.ContainsFunc(b.spans, func(span [2]int) bool { return span[0] <= line && line <= span[1] })
}

// check refuses an up part that the tool would cut into other statements than PostgreSQL
// does. An application that finds its version table up to date would never notice.
func (b *blocks) check(file File, prefix string) error {
	name := map[string]string{goose.prefix: "goose", sqlMigrate.prefix: "sql-migrate"}[prefix]
	if b.open > 0 {
		return problem.At(file.Path, b.open, name+" finds no end to this block", "Add `-- "+prefix+" StatementEnd`.")
	}
	for _, statement := range script.Split(file.SQL) {
		lines := strings.Split(strings.TrimSpace(statement.Text), "\n")
		for i, line := range lines[:len(lines)-1] {
			if endsInSemicolon(line) && !b.hold(statement.Line+i) {
				return problem.At(file.Path, statement.Line+i, name+" would end the statement at this line's semicolon",
					"Put the statement between `-- "+prefix+" StatementBegin` and `-- "+prefix+" StatementEnd`.")
			}
		}
		if !strings.HasSuffix(statement.Text, ";") {
			return problem.At(file.Path, statement.Line, name+" finds no end to this statement", "End it with a semicolon.")
		}
	}
	return nil
}

// endsInSemicolon looks at the last word before any comment, and knows nothing of quotes.
func endsInSemicolon(line string) bool {
	words := strings.Fields(line)
	if comment := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "--") }); comment >= 0 {
		words = words[:comment]
	}
	return len(words) > 0 && strings.HasSuffix(words[len(words)-1], ";")
}
