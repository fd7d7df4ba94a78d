package config

import (
	"slices"
	"strconv"
	"strings"
)

const (
	testHeader     = "[test]"
	ruleHeader     = "[[test.rule]]"
	postgresHeader = "[postgres]"
	serviceHeader  = "[service.NAME]"
)

// unknownKey reports n, a key of the section with that header and those keys.
func unknownKey(n *node, header string, known []string) error {
	key, place := printable(n.key), "in "+header
	if header == "" {
		place = "at the top level"
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(key, a) - distance(key, b) })
	help := "The keys here are " + strings.Join(known, ", ") + "."
	if home := homeOf(key); home != "" {
		help = key + " belongs under " + home + ". " + help
	}
	return invalid(n.line, "unknown key %q %s; the nearest known key is %q", key, place, nearest).WithHelp(help)
}

// homeOf gives the header of the first section that has key, if any does.
func homeOf(key string) string {
	switch {
	case new(Test).keys()[key] != nil:
		return testHeader
	case new(Rule).keys()[key] != nil:
		return ruleHeader
	case new(Postgres).keys()[key] != nil:
		return postgresHeader
	case new(Service).keys()[key] != nil:
		return serviceHeader
	case new(Action).keys()[key] != nil:
		return "[action.NAME]"
	case new(Suite).keys()[key] != nil:
		return "[suite.NAME]"
	}
	return ""
}

// distance counts the insertions and deletions between two keys, ignoring
// case. A substitution counts as both, so a shared stem outweighs equal length.
func distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			above := common[j+1]
			if a[i] == b[j] {
				common[j+1] = diagonal + 1
			} else {
				common[j+1] = max(above, common[j])
			}
			diagonal = above
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}

// printable makes text from the file fit for a one-line message. It stops at an
// equals sign, since what follows in "NAME=value" may be a secret.
func printable(s string) string {
	const limit = 80
	if name, _, found := strings.Cut(s, "="); found {
		s = name + "=..."
	}
	if runes := []rune(s); len(runes) > limit {
		s = string(runes[:limit]) + "..."
	}
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, s)
}
