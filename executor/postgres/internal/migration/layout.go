package migration

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
)

const (
	useCommand = "Set `migrate` under [postgres] in assay.toml to the command that applies these migrations."
	// maxDepth also ends a loop of symbolic links.
	maxDepth = 8
)

// folder tells the layout from the names in it, and from the files' markers.
func (r *reader) folder(path string) ([]File, error) {
	entries, err := r.tree(path, 0)
	if err != nil {
		return nil, err
	}
	path = filepath.Clean(path)
	top := only(entries, func(e entry) bool { return filepath.Dir(e.path) == path })
	nested := only(entries, func(e entry) bool {
		return filepath.Dir(filepath.Dir(e.path)) == path && (e.name == "migration.sql" || e.name == "up.sql")
	})
	switch sql := only(top, isSQL); {
	case slices.ContainsFunc(top, isUp):
		files, err := r.numbered(withoutCopies(only(top, isUp)))
		return golangMigrateTable(top).around(path, files), err
	case slices.ContainsFunc(top, isPostgrator):
		return r.numbered(only(top, isPostgrator))
	case slices.ContainsFunc(sql, isNumbered):
		return r.flat(path, top)
	case len(nested) > 0:
		// Prisma and Diesel go by the folders' names, as the listing does.
		return r.whole(nested)
	case slices.ContainsFunc(only(entries, isSQL), isFlyway):
		return r.flyway(path, entries)
	case len(sql) > 0:
		return r.flat(path, top)
	case len(entries) > 0:
		example, _ := filepath.Rel(path, entries[0].path) // It was found there.
		return nil, problem.At(path, 0, "the folder holds no SQL migrations in a layout that assay knows",
			"It has files such as "+example+". "+useCommand)
	}
	return nil, nil
}

// withoutCopies leaves out the likes of 1_users.up.sql.orig beside 1_users.up.sql.
func withoutCopies(entries []entry) []entry {
	return only(entries, func(e entry) bool {
		return isSQL(e) || !slices.ContainsFunc(entries, func(other entry) bool { return isSQL(other) && byValue(other, e) == 0 })
	})
}

// numbered reads up files that each have a number of their own.
func (r *reader) numbered(entries []entry) ([]File, error) {
	if err := cmp.Or(refuseCode(entries, "Go", "JavaScript", "TypeScript"), sortDistinct(entries, byValue)); err != nil {
		return nil, err
	}
	return r.whole(entries)
}

// whole reads files that their tool applies from top to bottom.
func (r *reader) whole(entries []entry) ([]File, error) {
	files, err := r.files(entries)
	return files, cmp.Or(err, refuseDownParts(files, false))
}

func (r *reader) files(entries []entry) ([]File, error) {
	files := make([]File, len(entries))
	for i, e := range entries {
		var err error
		if files[i], err = r.file(e.path); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// flat reads a folder with one file for each migration, where the names do not
// say which tool applies them.
func (r *reader) flat(folder string, top []entry) ([]File, error) {
	entries := slices.DeleteFunc(only(top, isSQL), isDown)
	files, err := r.files(entries)
	if err != nil {
		return nil, err
	}
	tool := toolOf(files...)
	if tool == plain && isAtlas(files, top) {
		return atlasFiles(files)
	}
	byPath := make(map[string]File, len(files))
	for _, file := range files {
		byPath[file.Path] = file
	}
	if entries, err = tool.order(entries, only(top, isNumbered)); err != nil {
		return nil, err
	}
	files = files[:len(entries)]
	for i, e := range entries {
		if files[i], err = tool.upPart(byPath[e.path]); err != nil {
			return nil, err
		}
	}
	switch tool {
	case goose:
		return gooseTable(entries).around(folder, files), nil
	case dbmate:
		return dbmateTable(entries).around(folder, files), nil
	}
	return files, refuseDownParts(files, tool.isGuess())
}

// order takes the SQL files by name, and returns those that the tool applies, in its order.
func (t tool) order(entries, numbered []entry) ([]entry, error) {
	if t.isGuess() {
		if err := refuseDownFile(entries); err != nil {
			return nil, err
		}
	}
	if stray := slices.IndexFunc(entries, isUnnumbered); stray >= 0 && slices.ContainsFunc(entries, isNumbered) {
		if t != goose && t != dbmate {
			return nil, problem.At(entries[stray].path, 0, "the file has no number, so its place among the migrations is unknown",
				"Number it, or move it out of the folder and list it in `seed`.")
		}
		entries = only(entries, isNumbered)
	}
	switch t {
	case dbmate:
		return entries, nil
	case goose:
		return entries, cmp.Or(refuseCode(numbered, "Go"), sortDistinct(entries, byValue))
	case nodePgMigrate:
		slices.SortStableFunc(entries, byTime)
		return entries, refuseCode(numbered, "JavaScript", "TypeScript")
	}
	slices.SortStableFunc(entries, byValue)
	return entries, nil
}

// refuseCode finds a migration in one of some languages.
func refuseCode(entries []entry, languages ...string) error {
	byExtension := map[string]string{
		".go": "Go", ".js": "JavaScript", ".cjs": "JavaScript", ".mjs": "JavaScript", ".ts": "TypeScript", ".java": "Java", ".kt": "Kotlin",
	}
	for _, e := range entries {
		if language := byExtension[filepath.Ext(e.name)]; slices.Contains(languages, language) && !strings.HasSuffix(e.name, "_test.go") {
			return problem.At(e.path, 0, "this migration is written in "+language, useCommand)
		}
	}
	return nil
}

func only(entries []entry, wanted func(entry) bool) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return !wanted(e) })
}

func isSQL(e entry) bool        { return strings.EqualFold(filepath.Ext(e.name), ".sql") }
func isNumbered(e entry) bool   { return digits(e.name) != "" }
func isUnnumbered(e entry) bool { return !isNumbered(e) }

// isUp also takes the names of tools that resemble golang-migrate, such as 1-users.up.sql.
func isUp(e entry) bool {
	return golangMigrateDirection(e) == "up" || isNumbered(e) && strings.HasSuffix(e.name, ".up.sql")
}

// golangMigrateDirection reads a name such as 1_users.up.pgsql, which may have any extension.
// The last direction in it counts.
func golangMigrateDirection(e entry) string {
	up, down := strings.LastIndex(e.name, ".up."), strings.LastIndex(e.name, ".down.")
	switch {
	case !isNumbered(e) || !strings.HasPrefix(e.name[len(digits(e.name)):], "_") || up == down:
		return ""
	case up > down:
		return "up"
	}
	return "down"
}

// isPostgrator holds for its up files, such as 001.do.users.sql.
func isPostgrator(e entry) bool {
	return isNumbered(e) && strings.HasPrefix(e.name[len(digits(e.name)):], ".do.") &&
		slices.Contains([]string{".sql", ".js", ".cjs", ".mjs"}, filepath.Ext(e.name))
}

func digits(name string) string { return name[:len(name)-len(strings.TrimLeft(name, "0123456789"))] }

// compareNumbers compares strings of digits of any length by their values.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func byValue(a, b entry) int { return compareNumbers(digits(a.name), digits(b.name)) }

// byTime is node-pg-migrate's order. Its numbers are Unix times in milliseconds, or dates of 17 digits.
func byTime(a, b entry) int {
	instant := func(e entry) string {
		number := digits(e.name)
		if len(number) == 17 {
			if date, err := time.Parse("20060102150405.000", number[:14]+"."+number[14:]); err == nil {
				return strconv.FormatInt(date.UnixMilli(), 10)
			}
		}
		return number
	}
	return compareNumbers(instant(a), instant(b))
}

// sortDistinct refuses two entries of the same version.
func sortDistinct(sorted []entry, compare func(a, b entry) int) error {
	slices.SortStableFunc(sorted, compare)
	for i := 1; i < len(sorted); i++ {
		if compare(sorted[i-1], sorted[i]) == 0 {
			return problem.At(sorted[i].path, 0, "the migration has the same version as "+sorted[i-1].name, "Renumber one of them.")
		}
	}
	return nil
}
