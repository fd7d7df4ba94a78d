// Package coverage merges the profiles that test processes write, in the format of
// `go test -coverprofile`, and counts the statements that they cover.
package coverage

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/tools/cover"

	"github.com/assay-build/assay/internal/event"
)

// Profile merges the profiles of many processes. The zero Profile is empty.
type Profile struct {
	mode   string
	counts map[block]int
}

type block struct {
	file string
	cover.ProfileBlock
}

// Add takes in one profile.
func (p *Profile) Add(profile []byte) error {
	files, err := cover.ParseProfilesFromReader(bytes.NewReader(profile))
	if p.counts == nil {
		p.counts = map[block]int{}
	}
	for _, file := range files {
		p.mode = file.Mode
		for _, b := range file.Blocks {
			count := b.Count
			b.Count = 0
			p.counts[block{file.FileName, b}] += count
		}
	}
	return err
}

// Bytes returns the merged profile, in the format of `go test -coverprofile`.
func (p *Profile) Bytes() []byte {
	text := fmt.Appendf(nil, "mode: %s\n", cmp.Or(p.mode, "set"))
	blocks := slices.SortedFunc(maps.Keys(p.counts), func(a, b block) int {
		return cmp.Or(strings.Compare(a.file, b.file), a.StartLine-b.StartLine, a.StartCol-b.StartCol, a.EndLine-b.EndLine, a.EndCol-b.EndCol)
	})
	for _, b := range blocks {
		count := p.counts[b]
		if p.mode == "set" {
			count = min(count, 1)
		}
		text = fmt.Appendf(text, "%s:%d.%d,%d.%d %d %d\n", b.file, b.StartLine, b.StartCol, b.EndLine, b.EndCol, b.NumStmt, count)
	}
	return text
}

// Packages counts each package's statements.
func (p *Profile) Packages() []event.Coverage {
	byPath := map[string]event.Coverage{}
	for b, count := range p.counts {
		tally := byPath[path.Dir(b.file)]
		tally.Package = path.Dir(b.file)
		tally.Statements += b.NumStmt
		tally.Covered += b.NumStmt * min(count, 1)
		byPath[tally.Package] = tally
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b event.Coverage) int { return strings.Compare(a.Package, b.Package) })
}
