package printable

import (
	"strings"
	"unicode"
)

// cells gives the columns that a terminal spends on r. It knows the main wide
// blocks only: a miss costs alignment, never correctness.
func cells(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case 0x1100 <= r && r <= 0x115f, 0x2e80 <= r && r <= 0xa4cf, 0xac00 <= r && r <= 0xd7a3,
		0xf900 <= r && r <= 0xfaff, 0xfe30 <= r && r <= 0xfe6f, 0xff00 <= r && r <= 0xff60,
		0xffe0 <= r && r <= 0xffe6, 0x1f300 <= r && r <= 0x1faff, 0x20000 <= r && r <= 0x3fffd:
		return 2
	}
	return 1
}

// Width counts the columns that s takes.
func Width(s string) int {
	n := 0
	for _, r := range s {
		n += cells(r)
	}
	return n
}

// Pad adds spaces until s takes that many columns.
func Pad(s string, columns int) string {
	return s + strings.Repeat(" ", max(0, columns-Width(s)))
}

// Clip shortens s to at most that many columns, with an ellipsis if it had to.
func Clip(s string, columns int) string {
	if columns <= 0 {
		return ""
	}
	used, cut := 0, 0
	for i, r := range s {
		if used < columns {
			cut = i
		}
		if used += cells(r); used > columns {
			return s[:cut] + "…"
		}
	}
	return s
}
