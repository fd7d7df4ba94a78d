package migration

import "strings"

// assay takes files that their own tools do not, such as one with a byte order mark or
// an indented marker. These functions say whether the tool would.

// golangMigrateParses goes by the server, which gets the file as it is.
func golangMigrateParses(text string) bool { return !strings.HasPrefix(text, byteOrderMark) }

// gooseParses wants one up part, at most one down part after it, blocks that pair
// up inside them, and no other comment that mentions +goose.
func gooseParses(text string) bool {
	parts, inBlock := "", false
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "--") || !strings.Contains(line, goose.prefix) {
			continue
		}
		if line[0] != '-' {
			return false
		}
		switch word := strings.ToLower(strings.TrimSpace(strings.Replace(strings.ReplaceAll(line, "--", ""), goose.prefix, "", 1))); {
		case (word == "up" || word == "down") && !inBlock:
			parts += word
		case word == "statementbegin" && parts != "":
			inBlock = true
		case word == "statementend" && inBlock:
			inBlock = false
		case word != "no transaction" && word != "envsub on" && word != "envsub off":
			return false
		}
	}
	return (parts == "up" || parts == "updown") && !inBlock && !strings.HasPrefix(text, byteOrderMark)
}

// dbmateParses wants a down marker after each up marker, in lower case and not indented.
func dbmateParses(text string) bool {
	var parts string
	for line := range strings.Lines(text) {
		if comment, ok := strings.CutPrefix(line, "--"); ok {
			if words := strings.Fields(comment); len(words) > 0 && (words[0] == dbmate.up || words[0] == dbmate.down) {
				parts += words[0]
			}
		}
	}
	return parts != "" && strings.ReplaceAll(parts, dbmate.up+dbmate.down, "") == "" && !strings.HasPrefix(text, byteOrderMark)
}
