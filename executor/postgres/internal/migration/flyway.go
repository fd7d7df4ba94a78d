package migration

import (
	"cmp"
	"slices"
	"strings"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
)

// flywayName is a name such as V1.2__add_users.sql, taken apart.
type flywayName struct {
	// prefix is V (versioned), B (baseline), U (undo), R (repeatable) or 0.
	prefix byte
	// version is for comparing, and written is as Flyway records it.
	version     []string
	written     string
	description string
}

func parseFlyway(e entry) flywayName {
	start, description, described := strings.Cut(e.stem(), "__")
	description = strings.ReplaceAll(description, "_", " ")
	if start == "R" && described {
		return flywayName{prefix: 'R', description: description}
	}
	if start == "" || strings.IndexByte("VBU", start[0]) < 0 {
		return flywayName{}
	}
	written := strings.ReplaceAll(start[1:], "_", ".")
	version := strings.Split(written, ".")
	if slices.ContainsFunc(version, func(part string) bool { return part == "" || digits(part) != part }) {
		return flywayName{}
	}
	// 1.0 and 1 are the same version.
	for len(version) > 1 && compareNumbers(version[len(version)-1], "0") == 0 {
		version = version[:len(version)-1]
	}
	return flywayName{prefix: start[0], version: version, written: written, description: description}
}

func isFlyway(e entry) bool { return parseFlyway(e).prefix != 0 }

func compareFlyway(a, b entry) int {
	x, y := parseFlyway(a), parseFlyway(b)
	if x.prefix == 'R' {
		return strings.Compare(x.description, y.description)
	}
	return slices.CompareFunc(x.version, y.version, compareNumbers)
}

// flywayOrder gives the migrations that Flyway applies to an empty database: the last
// baseline and the versions above it, and then the repeatable ones.
func flywayOrder(entries []entry) (versions, repeatable []entry, _ error) {
	groups := map[byte][]entry{}
	for _, e := range entries {
		prefix := parseFlyway(e).prefix
		groups[prefix] = append(groups[prefix], e)
	}
	for _, prefix := range []byte("BVR") {
		if err := sortDistinct(groups[prefix], compareFlyway); err != nil {
			return nil, nil, err
		}
	}
	versions = groups['V']
	if n := len(groups['B']); n > 0 {
		baseline := groups['B'][n-1]
		versions = slices.DeleteFunc(versions, func(e entry) bool { return compareFlyway(e, baseline) <= 0 })
		versions = slices.Insert(versions, 0, baseline)
	}
	return versions, groups['R'], nil
}

// flyway gives what `flyway migrate` runs, callbacks included.
func (r *reader) flyway(folder string, entries []entry) ([]File, error) {
	f := flywayFolder{reader: r, entries: entries}
	versions, repeatable, err := flywayOrder(only(entries, isSQL))
	if err := cmp.Or(err, refuseCode(only(entries, isFlyway), "Java", "Kotlin")); err != nil {
		return nil, err
	}
	if each := f.callbacks("beforeEachMigrateStatement", "afterEachMigrateStatement"); len(each) > 0 {
		return nil, problem.At(each[0].Path, 0, "assay does not run callbacks for each statement", useCommand)
	}
	before, after := f.callbacks("beforeEachMigrate"), f.callbacks("afterEachMigrate")
	var applied []File
	migrate := func(entries []entry) (files []File) {
		for _, migration := range f.read(entries) {
			// These share a transaction, and what one of them sets holds for the next.
			group := slices.Concat(before, []File{migration}, after)
			for i := range group {
				group[i].Reset, group[i].Joined = i == 0, i > 0
			}
			files, applied = append(files, group...), append(applied, migration)
		}
		return files
	}
	files := slices.Concat(f.callbacks("beforeMigrate"), migrate(versions), f.callbacks("afterVersioned"))
	if len(repeatable) > 0 {
		files = slices.Concat(files, f.callbacks("beforeRepeatables"), migrate(repeatable))
	}
	files = slices.Concat(f.callbacks("afterConnect", "beforeValidate", "afterValidate"),
		flywayTable(folder, applied).around(folder, files), f.callbacks("afterMigrateApplied", "afterMigrate"))
	return files, f.err
}

// flywayFolder reads files, and keeps the first error.
type flywayFolder struct {
	reader  *reader
	entries []entry
	err     error
}

// callbacks reads the files for some events. Those of one event go by their descriptions.
func (f *flywayFolder) callbacks(events ...string) (files []File) {
	for _, event := range events {
		found := only(f.entries, func(e entry) bool {
			return isSQL(e) && (e.stem() == event || strings.HasPrefix(e.name, event+"__"))
		})
		slices.SortStableFunc(found, func(a, b entry) int {
			return strings.Compare(strings.ReplaceAll(a.stem(), "_", " "), strings.ReplaceAll(b.stem(), "_", " "))
		})
		files = append(files, f.read(found)...)
	}
	return files
}

func (f *flywayFolder) read(entries []entry) []File {
	files, err := f.reader.whole(entries)
	for i := range files {
		files[i].Reset = true
		if path := files[i].Path + ".conf"; slices.ContainsFunc(f.entries, func(e entry) bool { return e.path == path }) {
			err = cmp.Or(err, f.configure(&files[i], path))
		}
	}
	f.err = cmp.Or(f.err, err)
	return files
}

// configure follows the settings that lie beside a script.
func (f *flywayFolder) configure(file *File, path string) error {
	settings, err := f.reader.file(path)
	for i, line := range strings.Split(settings.SQL, "\n") {
		switch setting := strings.ToLower(strings.Join(strings.Fields(line), "")); {
		case setting == "executeintransaction=false":
			file.NoTransaction = true
		case strings.HasPrefix(setting, "shouldexecute") && setting != "shouldexecute=true":
			return problem.At(path, i+1, "only Flyway can tell whether this migration applies", useCommand)
		}
	}
	return err
}
