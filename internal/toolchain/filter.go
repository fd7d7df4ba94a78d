package toolchain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// filter is the value of -run or -skip: alternatives, each with a pattern for
// the top-level test and patterns for the levels below it.
type filter []alternative

type alternative struct {
	top *regexp.Regexp
	// below starts with a slash, or is empty.
	below string
}

// parseFilter splits at the bars and slashes outside brackets and parentheses,
// as package testing does.
func parseFilter(pattern string) (filter, error) {
	if pattern == "" {
		return nil, nil
	}
	var f filter
	for _, choice := range splitOutsideGroups(pattern, '|') {
		var a alternative
		for i, level := range splitOutsideGroups(choice, '/') {
			compiled, err := regexp.Compile(level)
			if err != nil {
				return nil, err
			}
			if i == 0 {
				a = alternative{compiled, choice[len(level):]}
			}
		}
		f = append(f, a)
	}
	return f, nil
}

func splitOutsideGroups(pattern string, separator byte) []string {
	var parts []string
	start, brackets, parentheses := 0, 0, 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(brackets-1, 0)
		case brackets > 0:
		case c == '(':
			parentheses++
		case c == ')':
			parentheses--
		case c == separator && parentheses == 0:
			parts, start = append(parts, pattern[start:i]), i+1
		}
	}
	return append(parts, pattern[start:])
}

// apply says what the filter matches of one test: all of it, or the subtests
// under each of some patterns that name that test alone.
func (f filter) apply(test string) (whole bool, partial []string) {
	for _, a := range f {
		if !a.top.MatchString(test) {
			continue
		}
		if a.below == "" {
			return true, nil
		}
		partial = append(partial, "^"+test+"$"+a.below)
	}
	return false, partial
}

// Within returns the options of a group whose targets take only parts of some tests.
func (o *Options) Within(parts map[string]Part) *Options {
	if len(parts) == 0 {
		return o
	}
	narrowed := *o
	narrowed.parts = parts
	return &narrowed
}

// Part returns what the targets take of a test.
func (o *Options) Part(test string) Part { return o.parts[test] }

// subtests returns the patterns for those of a test's subtests that are to run, or nil for all.
func (o *Options) subtests(test string) []string { return o.piece.narrow(test, o.asked(test)) }

// asked is subtests for all of a test's pieces. A target's subtests take the place of those of -run.
func (o *Options) asked(test string) (patterns []string) {
	for _, name := range o.parts[test].Subtests {
		patterns = append(patterns, SubtestPattern(test, name))
	}
	if patterns == nil {
		_, patterns = o.run.apply(test)
	}
	return patterns
}

// SubtestPattern matches the subtest that a target names below a test. It also matches
// those of the same name, which package testing tells apart by a number.
func SubtestPattern(test, subtest string) string {
	pattern := event.RunPattern(test)
	for level := range strings.SplitSeq(subtest, "/") {
		pattern += "/^" + regexp.QuoteMeta(level) + `(#\d+)?$`
	}
	return pattern
}

// Selects reports whether -run, -skip and -count leave any of a top-level test.
func (o *Options) Selects(test string) bool {
	whole, partial := o.run.apply(test)
	skipped, _ := o.skip.apply(test)
	return !o.RunsNothing && (o.run == nil || whole || partial != nil) && !skipped
}

// Narrows reports whether a target, -run or -skip may leave out a part of a test.
func (o *Options) Narrows(test string) bool {
	_, skip := o.skip.apply(test)
	return o.subtests(test) != nil || skip != nil || o.parts[test].Args != nil || len(o.piece.Apart) > 0
}

// Reaches reports whether a test ran subtests as deep as -run asks for.
func (o *Options) Reaches(v event.Verdict) bool {
	partial := o.subtests(v.Name)
	return partial == nil || slices.ContainsFunc(partial, func(pattern string) bool {
		return levels(v) >= len(splitOutsideGroups(strings.TrimRight(pattern, "/"), '/'))
	})
}

// Unreached returns the full names of the subtests that targets ask of a test, and that did not run.
func (o *Options) Unreached(v event.Verdict) (names []string) {
	for _, name := range o.parts[v.Name].Subtests {
		// Package testing writes a space in a name as an underscore.
		if name = v.Name + "/" + strings.ReplaceAll(name, " ", "_"); !ran(v, name) {
			names = append(names, name)
		}
	}
	return names
}

func ran(v event.Verdict, name string) bool {
	return strings.HasPrefix(v.Name+"/", name+"/") || slices.ContainsFunc(v.Subtests, func(sub event.Verdict) bool { return ran(sub, name) })
}

// levels counts the parts of the longest name among a test and its subtests.
func levels(v event.Verdict) int {
	n := strings.Count(v.Name, "/") + 1
	for _, sub := range v.Subtests {
		n = max(n, levels(sub))
	}
	return n
}

// Patterns returns the values of -run and -skip that leave just these tests, or
// the subtests of them that were asked for.
func (o *Options) Patterns(tests []string) (run, skip string) {
	var whole, runs, skips []string
	for _, test := range tests {
		partial := o.subtests(test)
		if partial == nil {
			whole = append(whole, test)
		}
		_, skipped := o.skip.apply(test)
		runs, skips = append(runs, partial...), slices.Concat(skips, skipped, o.piece.skips(test))
	}
	// Each bare alternative is compiled anew for each test, so many names go in one group.
	if len(whole) == 1 {
		runs = append(runs, "^"+whole[0]+"$")
	} else if whole != nil {
		runs = append(runs, "^("+strings.Join(whole, "|")+")$")
	}
	return strings.Join(runs, "|"), strings.Join(skips, "|")
}
