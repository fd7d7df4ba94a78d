package event

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Nearest returns the first of the known names that are most like a mistyped one. It is "" if none is known.
func Nearest(typed string, known []string) (nearest string) {
	least := -1
	for _, name := range known {
		if n := distance(typed, name); least < 0 || n < least {
			nearest, least = name, n
		}
	}
	return nearest
}

// distance counts the insertions and deletions between two names, ignoring
// case. A substitution counts as both, so a shared stem outweighs equal length.
func distance(a, b string) (n int) {
	for _, d := range lcs.DiffBytes([]byte(strings.ToLower(a)), []byte(strings.ToLower(b))) {
		n += d.End - d.Start + d.ReplEnd - d.ReplStart
	}
	return n
}

// Suggest puts the nearest of some known names before the help.
func (d Diagnostic) Suggest(typed string, known []string) Diagnostic {
	if nearest := Nearest(typed, known); nearest != "" && typed != "" {
		d.Help = "the nearest name is " + nearest + "; " + d.Help
	}
	return d
}
