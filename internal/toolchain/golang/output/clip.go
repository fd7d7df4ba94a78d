package output

import (
	"strings"
	"unicode/utf8"

	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// Limits in bytes on what a Failure holds.
const (
	messageLimit = 8 << 10
	valueLimit   = 16 << 10
	diffLimit    = 32 << 10
	sourceLimit  = 1 << 10
	// parseLimit is how much of one log entry is searched for values.
	parseLimit = 1 << 20
)

const ellipsis = "…"

var unfinishedColour = adapter.Pattern(`\x1b(\[[0-9;:]*)?$`)

// clip gives the start of s in memory of its own, so that a small result does
// not keep a large output alive.
func clip(s string, limit int) string {
	if len(s) <= limit {
		return strings.Clone(s)
	}
	for back := 0; back < utf8.UTFMax && !utf8.RuneStart(s[limit]); back++ {
		limit--
	}
	// A colour code goes whole or not at all.
	if open := unfinishedColour().FindStringIndex(s[max(limit-64, 0):limit]); open != nil {
		limit -= open[1] - open[0]
	}
	return s[:limit] + ellipsis
}

// clipFront is clip for text whose end matters most.
func clipFront(s string, limit int) string {
	if len(s) <= limit {
		return strings.Clone(s)
	}
	start := len(s) - limit
	if unfinishedColour().MatchString(s[max(start-64, 0):start]) {
		start += strings.IndexByte(s[start:min(start+64, len(s))], 'm') + 1
	}
	return ellipsis + strings.ToValidUTF8(s[start:], "")
}

// lastLines gives up to n lines from the end of s, within half of messageLimit.
func lastLines(s string, n int) string {
	s = strings.TrimSpace(s)
	start := len(s)
	for ; n > 0 && start > 0; n-- {
		start = max(strings.LastIndexByte(s[:start], '\n'), 0)
	}
	return clipFront(strings.TrimSpace(s[start:]), messageLimit/2)
}

func value(s string) *string { return new(clip(s, valueLimit)) }
