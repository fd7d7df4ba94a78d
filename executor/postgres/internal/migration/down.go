package migration

import (
	"slices"
	"strings"
	"unicode"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/script"
)

// This file finds what looks like a down migration in a convention that assay does not
// know. Applying one could undo the schema, and passing over it would be a guess.

func among(list string) func(word string) bool {
	return func(word string) bool { return strings.Contains(" "+list+" ", " "+word+" ") }
}

var (
	isDownWord = among("down downs downgrade undo rollback revert")
	isUpWord   = among("up ups upgrade do apply deploy forward")
	isToolWord = among("goose migrate")
	// isFiller holds for the words that stand beside a direction in markers.
	isFiller = among("goose migrate migration migrations db sql script section part step name begin start here below")
	// isDropWord holds for the words of names such as drop_all_tables.sql.
	isDropWord = among("drop teardown uninstall all tables schema db database")
)

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
}

func without(words []string, unwanted ...func(string) bool) []string {
	words = slices.Clone(words)
	for _, is := range unwanted {
		words = slices.DeleteFunc(words, is)
	}
	return words
}

// isDown holds for the names that some tool is known to give its down files.
func isDown(e entry) bool {
	name := strings.ToLower(e.name)
	return strings.HasSuffix(name, ".down.sql") || strings.HasSuffix(name, ".rollback.sql")
}

// refuseDownFile goes by the names of plain files. A word such as "down" is not enough,
// since 7_allow_scale_down.sql and 8_revert_index.sql are steps forward.
func refuseDownFile(entries []entry) error {
	label := func(e entry) []string { return wordsOf(e.stem()) }
	for _, e := range entries {
		words := label(e)
		subject := without(words, isDownWord)
		undoes := func(other entry) bool {
			paired := isDownWord(words[len(words)-1]) || slices.ContainsFunc(label(other), isUpWord)
			return other != e && (byValue(other, e) == 0 || paired && slices.Equal(without(label(other), isUpWord), subject))
		}
		dotted := slices.ContainsFunc(strings.Split(strings.ToLower(e.stem()), "."), isDownWord)
		named := len(subject) < len(words) && (isUnnumbered(e) || len(subject) == 0 || dotted || slices.ContainsFunc(entries, undoes))
		drops := isUnnumbered(e) && slices.ContainsFunc(words, among("drop teardown uninstall")) && len(without(words, isDropWord)) == 0
		if named || drops {
			return problem.At(e.path, 0, "by its name, this file is a down migration of a tool that assay does not know",
				"If it is one, end its name in .down.sql, and assay passes over it. If not, rename it. Or set `migrate` under [postgres] in assay.toml to the tool's command.")
		}
	}
	return nil
}

func refuseDownParts(files []File, unknownTool bool) error {
	for _, file := range files {
		if err := refuseDownPart(file, unknownTool); err != nil {
			return err
		}
	}
	return nil
}

// refuseDownPart looks for statements under a comment such as "-- Down". Unless the
// tool is unknown, only a comment that names one counts, such as "-- +migrate Down;".
func refuseDownPart(file File, unknownTool bool) error {
	var statements []script.Statement
	sawUp := false
	lines := strings.Split(file.SQL, "\n")
	for i, line := range lines {
		number, words := i+1, commentWords(line)
		rest := without(words, isFiller)
		if len(rest) == 0 {
			continue
		}
		sawUp = sawUp || len(without(rest, isUpWord)) == 0
		namesTool := slices.ContainsFunc(words, isToolWord)
		if !marksDown(line, rest) || !namesTool && (!unknownTool || i+1 < len(lines) && isCommentedSQL(lines[i+1])) {
			continue
		}
		if statements == nil {
			statements = script.Split(file.SQL)
		}
		next := slices.IndexFunc(statements, func(s script.Statement) bool { return s.Line >= number })
		if next < 0 || next > 0 && lastLine(statements[next-1]) >= number {
			continue
		}
		// Above every statement it is more often a note on how to undo them.
		if next > 0 || namesTool || sawUp || script.Head(statements[0].Text, 1).Starts("drop") {
			return problem.At(file.Path, number, "this line seems to start a down part, in a form that assay does not know",
				"If it does, spell it as your tool's manual does, or set `migrate` under [postgres] in assay.toml to the tool's command. If not, reword it.")
		}
	}
	return nil
}

// marksDown takes a comment, and its words without the fillers.
func marksDown(line string, words []string) bool {
	comment := marker(line)
	return len(without(words, isDownWord)) == 0 && comment != "rollback;" ||
		strings.HasPrefix(comment, "down:") || strings.HasPrefix(comment, nodePgMigrate.down) || slices.Equal(words, []string{"create", "above", "drop"})
}

// commentWords returns the words of a short line that starts with a comment.
func commentWords(line string) []string {
	const longest = 200
	if line = strings.TrimSpace(line); len(line) > longest || !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, "/*") {
		return nil
	}
	return wordsOf(line)
}

func isCommentedSQL(line string) bool {
	words := commentWords(line)
	return len(words) > 0 && among("drop alter delete update create revoke")(words[0]) && strings.Contains(line, ";")
}

func lastLine(s script.Statement) int {
	return s.Line + strings.Count(s.Text, "\n") + strings.Count(s.Rows, "\n")
}
