package migration

import (
	"slices"
	"strings"
)

// flywayName is a name such as V1.2__add_users.sql, taken apart.
type flywayName struct {
	// prefix is V (versioned), B (baseline), U (undo), R (repeatable) or 0.
	prefix      byte
	version     []string
	description string
}

func parseFlyway(e entry) flywayName {
	start, description, described := strings.Cut(e.name[:len(e.name)-len(".sql")], "__")
	if start == "R" && described {
		return flywayName{prefix: 'R', description: strings.ReplaceAll(description, "_", " ")}
	}
	if start == "" || strings.IndexByte("VBU", start[0]) < 0 {
		return flywayName{}
	}
	version := strings.Split(strings.ReplaceAll(start[1:], "_", "."), ".")
	if slices.ContainsFunc(version, func(part string) bool { return part == "" || digits(part) != part }) {
		return flywayName{}
	}
	// 1.0 and 1 are the same version.
	for len(version) > 1 && compareNumbers(version[len(version)-1], "0") == 0 {
		version = version[:len(version)-1]
	}
	return flywayName{prefix: start[0], version: version}
}

func isFlyway(e entry) bool { return parseFlyway(e).prefix != 0 }

func compareFlyway(a, b entry) int {
	x, y := parseFlyway(a), parseFlyway(b)
	if x.prefix == 'R' {
		return strings.Compare(x.description, y.description)
	}
	return slices.CompareFunc(x.version, y.version, compareNumbers)
}

// flywayOrder gives what Flyway applies to an empty database: the last
// baseline, the versions above it, then the repeatable files, with callbacks.
func flywayOrder(entries []entry) ([]entry, error) {
	groups := map[byte][]entry{}
	for _, e := range entries {
		prefix := parseFlyway(e).prefix
		groups[prefix] = append(groups[prefix], e)
	}
	for _, prefix := range []byte("BVR") {
		slices.SortStableFunc(groups[prefix], compareFlyway)
		if err := distinct(groups[prefix], compareFlyway); err != nil {
			return nil, err
		}
	}
	versions := groups['V']
	if n := len(groups['B']); n > 0 {
		baseline := groups['B'][n-1]
		versions = slices.DeleteFunc(versions, func(e entry) bool { return compareFlyway(e, baseline) <= 0 })
		versions = slices.Insert(versions, 0, baseline)
	}
	callbacks := func(event string) []entry {
		return slices.DeleteFunc(slices.Clone(groups[0]), func(e entry) bool {
			return e.name != event+".sql" && !strings.HasPrefix(e.name, event+"__")
		})
	}
	ordered := callbacks("beforeMigrate")
	for _, e := range slices.Concat(versions, groups['R']) {
		ordered = append(ordered, slices.Concat(callbacks("beforeEachMigrate"), []entry{e}, callbacks("afterEachMigrate"))...)
	}
	return slices.Concat(ordered, callbacks("afterMigrateApplied"), callbacks("afterMigrate")), nil
}
