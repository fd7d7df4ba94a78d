package migration

import (
	"slices"
	"strings"
)

// isAtlas reports whether files without markers are Atlas's own.
func isAtlas(files []File, neighbours []entry) bool {
	return slices.ContainsFunc(neighbours, func(e entry) bool { return e.name == "atlas.sum" }) ||
		slices.ContainsFunc(files, func(file File) bool { return len(atlasDirectives(file)) > 0 })
}

// atlasDirectives returns those for the whole file, such as "txmode none". They are among
// the comments at its top, which an empty line keeps apart from the first statement.
func atlasDirectives(file File) (directives []string) {
	for line := range strings.Lines(file.SQL) {
		if strings.TrimSpace(line) == "" {
			break
		} else if !strings.HasPrefix(line, "--") {
			return slices.DeleteFunc(directives, func(directive string) bool { return directive != "txtar" })
		}
		if directive, ok := strings.CutPrefix(marker(line), "atlas:"); ok {
			directives = append(directives, directive)
		}
	}
	return directives
}

// atlasFiles takes files in the order of their names. An empty database starts at the last checkpoint.
func atlasFiles(files []File) ([]File, error) {
	start := 0
	for i, file := range files {
		if slices.Contains(atlasDirectives(file), "txtar") {
			files[i].SQL = archivedMigration(file.SQL)
		}
		for _, directive := range slices.Concat(atlasDirectives(file), atlasDirectives(File{SQL: strings.TrimLeft(files[i].SQL, "\n")})) {
			if name, _, _ := strings.Cut(directive, " "); name == "checkpoint" {
				start = i
			}
			files[i].NoTransaction = files[i].NoTransaction || directive == "txmode none"
		}
	}
	return files[start:], refuseDownParts(files[start:], false)
}

// archivedMigration blanks all of a txtar archive but its member migration.sql. The others
// hold checks and the down migration.
func archivedMigration(archive string) string {
	var sql strings.Builder
	inside := false
	for line := range strings.Lines(archive) {
		name, starts := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "-- ")
		if name, ends := strings.CutSuffix(name, " --"); starts && ends {
			inside, line = strings.TrimSpace(name) == "migration.sql", "\n"
		} else if !inside {
			line = "\n"
		}
		sql.WriteString(line)
	}
	return sql.String()
}
