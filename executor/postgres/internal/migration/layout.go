package migration

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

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
	var all, top, nested []entry
	for _, e := range entries {
		if !strings.EqualFold(filepath.Ext(e.name), ".sql") {
			continue
		}
		all = append(all, e)
		switch parent := filepath.Dir(e.path); {
		case parent == filepath.Clean(path):
			top = append(top, e)
		case filepath.Dir(parent) == filepath.Clean(path) && (e.name == "migration.sql" || e.name == "up.sql"):
			nested = append(nested, e)
		}
	}
	var ordered []entry
	switch {
	case slices.ContainsFunc(top, isUp):
		ordered = slices.DeleteFunc(top, func(e entry) bool { return !isUp(e) })
		err = byNumber(ordered, true)
	case slices.ContainsFunc(top, isNumbered):
		return r.flat(top, entries)
	case len(nested) > 0:
		// Prisma and Diesel go by the folders' names, as the listing does.
		ordered = nested
	case slices.ContainsFunc(all, isFlyway):
		ordered, err = flywayOrder(all)
	case len(top) > 0:
		return r.flat(top, entries)
	case len(entries) > 0:
		err = problem.At(path, 0, "the folder holds no SQL migrations in a layout that assay knows", useCommand)
	}
	if err != nil {
		return nil, err
	}
	return r.files(ordered)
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
func (r *reader) flat(entries, neighbours []entry) ([]File, error) {
	entries = slices.DeleteFunc(entries, isDown)
	files, err := r.files(entries)
	if err != nil {
		return nil, err
	}
	tool := toolOf(files)
	byPath := make(map[string]File, len(files))
	for _, file := range files {
		byPath[file.Path] = file
	}
	if stray := slices.IndexFunc(entries, isUnnumbered); stray >= 0 && slices.ContainsFunc(entries, isNumbered) {
		if tool != goose && tool != dbmate {
			return nil, problem.At(entries[stray].path, 0, "the file has no number, so its place among the migrations is unknown",
				"Number it, or move it out of the folder and list it in `seed`.")
		}
		entries = slices.DeleteFunc(entries, isUnnumbered)
	}
	if i := slices.IndexFunc(neighbours, isGoMigration); i >= 0 && tool == goose {
		return nil, problem.At(neighbours[i].path, 0, "this migration is written in Go", useCommand)
	}
	// dbmate goes by the names alone.
	if tool != dbmate {
		if err := byNumber(entries, tool == goose); err != nil {
			return nil, err
		}
	}
	files = files[:len(entries)]
	for i, e := range entries {
		if files[i], err = tool.upPart(byPath[e.path]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func isNumbered(e entry) bool   { return digits(e.name) != "" }
func isUnnumbered(e entry) bool { return !isNumbered(e) }
func isUp(e entry) bool         { return isNumbered(e) && strings.HasSuffix(e.name, ".up.sql") }

func isDown(e entry) bool {
	return strings.HasSuffix(e.name, ".down.sql") || strings.HasSuffix(e.name, ".rollback.sql")
}

func isGoMigration(e entry) bool {
	return isNumbered(e) && strings.HasSuffix(e.name, ".go") && !strings.HasSuffix(e.name, "_test.go")
}

func digits(name string) string { return name[:len(name)-len(strings.TrimLeft(name, "0123456789"))] }

// compareNumbers compares strings of digits of any length by their values.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// byNumber sorts by the leading number, and keeps the order of equals.
func byNumber(entries []entry, unique bool) error {
	compare := func(a, b entry) int { return compareNumbers(digits(a.name), digits(b.name)) }
	slices.SortStableFunc(entries, compare)
	if !unique {
		return nil
	}
	return distinct(entries, compare)
}

func distinct(sorted []entry, compare func(a, b entry) int) error {
	for i := 1; i < len(sorted); i++ {
		if compare(sorted[i-1], sorted[i]) == 0 {
			return problem.At(sorted[i].path, 0, "the migration has the same version as "+sorted[i-1].name, "Renumber one of them.")
		}
	}
	return nil
}
