package toolchain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// Piece is a process's share of a test whose first-level subtests run apart.
type Piece struct {
	// Only names its one subtest. If that is "", it runs all but those in Apart.
	Only  string
	Apart []string
}

// For returns the options of a launch, which its Piece may narrow.
func (o *Options) For(l Launch) *Options {
	if l.Piece == nil {
		return o
	}
	narrowed := *o
	narrowed.piece = *l.Piece
	return &narrowed
}

// SelectsSubtest reports whether the targets, -run and -skip leave any of a first-level subtest.
func (o *Options) SelectsSubtest(test, subtest string) bool {
	_, skips := o.skip.apply(test)
	return Piece{Only: subtest}.narrow(test, o.asked(test)) != nil && !slices.ContainsFunc(skips, func(pattern string) bool {
		below, matches := belowSubtest(pattern, subtest)
		return matches && below == ""
	})
}

// NarrowsSubtest reports whether they may leave out a part of it.
func (o *Options) NarrowsSubtest(test, subtest string) bool {
	_, skips := o.skip.apply(test)
	return skips != nil || o.parts[test].Args != nil || !slices.Contains(Piece{Only: subtest}.narrow(test, o.asked(test)), event.RunPattern(test+"/"+subtest))
}

// narrow keeps, of the patterns for a test's subtests, what they match of the piece. No patterns stand for all subtests.
func (p Piece) narrow(test string, patterns []string) (narrowed []string) {
	if p.Only == "" {
		return patterns
	}
	own := event.RunPattern(test + "/" + p.Only)
	if patterns == nil {
		return []string{own}
	}
	for _, pattern := range patterns {
		if below, matches := belowSubtest(pattern, p.Only); matches {
			narrowed = append(narrowed, own+below)
		}
	}
	return narrowed
}

// belowSubtest reports whether a pattern's second level matches a subtest, and returns the levels after it.
func belowSubtest(pattern, subtest string) (below string, matches bool) {
	levels := splitOutsideGroups(pattern, '/')
	// Package testing writes a space in a name, and in a pattern, as an underscore.
	matches, _ = regexp.MatchString(strings.ReplaceAll(levels[1], " ", "_"), subtest) // The flag has been parsed.
	return pattern[len(levels[0])+1+len(levels[1]):], matches
}

// skips returns the pattern that leaves out the subtests which run apart, if there are any.
func (p Piece) skips(test string) []string {
	if len(p.Apart) == 0 {
		return nil
	}
	quoted := make([]string, len(p.Apart))
	for i, name := range p.Apart {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return []string{"^" + test + "$/^(" + strings.Join(quoted, "|") + ")$"}
}
