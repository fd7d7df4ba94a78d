package migration

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	isDownWord = among("down downs downgrade undo rollback revert reverse backward backwards")
	isUpWord   = among("up ups upgrade do apply deploy forward")
	isToolWord = among("goose migrate")
	// isFiller holds for the words that stand beside a direction in markers.
	isFiller     = among("goose migrate migration migrations db sql script section part step name begin start here below")
	isRemoveWord = among("drop teardown uninstall")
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
	// The names may be in camel case.
	spaced := strings.NewReplacer("Down", " Down", "Up", " Up", "Undo", " Undo", "Rollback", " Rollback", "Revert", " Revert")
	label := func(e entry) []string { return wordsOf(spaced.Replace(e.stem())) }
	for _, e := range entries {
		words := label(e)
		subject := without(words, isDownWord)
		undoes := func(other entry) bool {
			paired := isDownWord(words[len(words)-1]) || slices.ContainsFunc(label(other), isUpWord)
			return other != e && (byValue(other, e) == 0 || paired && slices.Equal(without(label(other), isUpWord), subject))
		}
		dotted := slices.ContainsFunc(strings.Split(strings.ToLower(e.stem()), "."), isDownWord)
		named := len(subject) < len(words) && (isUnnumbered(e) || len(subject) == 0 || dotted || slices.ContainsFunc(entries, undoes))
		drops := isUnnumbered(e) && slices.ContainsFunc(words, isRemoveWord) && len(without(words, isDropWord)) == 0
		// Such as 1_drop_users.sql beside 1_create_users.sql.
		removes := slices.ContainsFunc(words, isRemoveWord) && slices.ContainsFunc(entries, func(other entry) bool {
			return byValue(other, e) == 0 && slices.Equal(without(label(other), among("create add"), isUpWord), without(words, isRemoveWord))
		})
		if named || drops || removes {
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
	split := sync.OnceValue(func() []script.Statement { return script.Split(file.SQL) })
	// ups holds the other words of each comment so far that may start an up part.
	var ups []string
	lines := strings.Split(file.SQL, "\n")
	for i, line := range lines {
		number, words := i+1, commentWords(line)
		rest := without(words, isFiller)
		if slices.ContainsFunc(rest, isUpWord) {
			ups = append(ups, strings.Join(without(rest, isUpWord), " "))
		}
		namesTool, marks := startsComment(line) && slices.ContainsFunc(words, isToolWord), len(rest) > 0 && marksDown(line, rest)
		if suspect := marks && namesTool || unknownTool && (marks || mentionsDown(rest)); !suspect {
			continue
		}
		statements := split()
		next := slices.IndexFunc(statements, func(s script.Statement) bool { return s.Line >= number })
		if next < 0 || next > 0 && lastLine(statements[next-1]) >= number || statements[next].Line == number && !startsComment(line) {
			continue
		}
		above, below := statements[:next], slices.DeleteFunc(slices.Clone(statements[next:]), boundsTransaction)
		if len(below) == 0 {
			continue
		}
		// Such as "-- +tool Down" after "-- +tool Up".
		mirrors := strings.ContainsAny(line, "+:@") && len(rest) == 2 && slices.Contains(ups, rest[0])
		drops := script.Head(below[0].Text, 1).Starts("drop") && !namesAnother(line, file)
		// Above every statement, or with SQL in comments, it is more often a note on how to undo them.
		isNote := next == 0 && !mirrors && !slices.Contains(ups, "") && !drops ||
			slices.ContainsFunc(lines[i:statements[next].Line-1], isCommentedSQL)
		if marks && namesTool || (marks || mirrors) && !isNote || dropsWhatIsMade(below[0], above) {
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

// mentionsDown holds for the words of comments such as "Revert the above" and "To undo".
func mentionsDown(words []string) bool {
	return slices.ContainsFunc(words[:min(len(words), 2)], isDownWord) && words[0] != "tear"
}

// namesAnother holds for "-- Revert migration 7" in file 8, which is a step forward.
func namesAnother(comment string, file File) bool {
	number := digits(strings.TrimLeftFunc(comment, func(r rune) bool { return !unicode.IsDigit(r) }))
	return number != "" && compareNumbers(number, digits(filepath.Base(file.Path))) != 0
}

// dropsWhatIsMade reports whether a statement drops something lasting that an earlier one creates or adds.
func dropsWhatIsMade(statement script.Statement, earlier []script.Statement) bool {
	const longestHead = 16
	isKeyword := among("table index view materialized type function procedure trigger sequence schema extension domain policy column constraint concurrently if exists")
	head := script.Head(statement.Text, longestHead)
	names := without(head[slices.Index(head, "drop")+1:], isKeyword)
	if !slices.Contains(head, "drop") || len(names) == 0 {
		return false
	}
	if len(names) > 2 && names[1] == "." {
		names = names[2:]
	}
	return slices.ContainsFunc(earlier, func(s script.Statement) bool {
		head := script.Head(s.Text, longestHead)
		makes := slices.IndexFunc(head, among("create add"))
		return makes >= 0 && slices.Contains(head[makes:], names[0]) && !slices.ContainsFunc(head, among("temp temporary"))
	})
}

func boundsTransaction(s script.Statement) bool {
	return slices.ContainsFunc(script.Head(s.Text, 1), among("begin commit end"))
}

func startsComment(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "--") || strings.HasPrefix(line, "/*")
}

// commentWords returns the words of a short line that starts a comment, or that
// may be a heading inside one.
func commentWords(line string) []string {
	const longest = 200
	if len(line) > longest || !startsComment(line) && strings.ContainsAny(line, "(),;\t") {
		return nil
	}
	return wordsOf(line)
}

// isCommentedSQL takes a line of a comment, such as "-- Down: DROP TABLE users;".
func isCommentedSQL(line string) bool {
	words := without(wordsOf(line), isDownWord)
	return len(words) > 0 && among("drop alter delete update create revoke")(words[0]) && strings.Contains(line, ";")
}

func lastLine(s script.Statement) int {
	return s.Line + strings.Count(s.Text, "\n") + strings.Count(s.Rows, "\n")
}
