package golang

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/cover"

	"github.com/assay-build/assay/internal/event"
)

// coverArgs returns the coverage flags, with folders spelt from the module's.
func (m *goModule) coverArgs() []string {
	if !m.options.Cover {
		return nil
	}
	args := []string{"-cover"}
	if mode := m.options.values["covermode"]; mode != "" {
		args = append(args, "-covermode="+mode)
	}
	if list := m.options.values["coverpkg"]; list != "" {
		patterns := strings.Split(list, ",")
		for i, pattern := range patterns {
			if strings.HasPrefix(pattern, ".") {
				patterns[i] = dotted(m.env.dir, resolve(m.request.Dir, pattern))
			}
		}
		args = append(args, "-coverpkg="+strings.Join(patterns, ","))
	}
	return args
}

// coverUntested returns the profile of each package without test files, by
// import path. Its statements count, as they do for `go test`.
func (b Builder) coverUntested(ctx context.Context, dir string, flags []string, batch []*Package) (map[string][]byte, error) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(p *Package) bool { return len(p.root.TestFiles) > 0 || !p.Options.Cover })
	if len(batch) == 0 {
		return nil, nil
	}
	m, file := batch[0].module, filepath.Join(dir, coverName)
	args := slices.Concat([]string{"test", "-vet=off", "-coverprofile=" + file}, flags, m.coverArgs())
	if _, problems, err := capture(b.command(ctx, m, dir, args, batch)); err != nil {
		return nil, m.toolchain.failure(ctx, m.env.dir, problems, err)
	}
	text, err := os.ReadFile(file)
	mode, blocks, _ := strings.Cut(string(text), "\n")
	profiles := map[string][]byte{}
	for line := range strings.Lines(blocks) {
		importPath := path.Dir(line)
		if profiles[importPath] == nil {
			profiles[importPath] = []byte(mode + "\n")
		}
		profiles[importPath] = append(profiles[importPath], line...)
	}
	return profiles, err
}

// Coverage merges the profiles of many processes. The zero Coverage is empty.
type Coverage struct {
	mode   string
	counts map[block]int
}

type block struct {
	file string
	cover.ProfileBlock
}

// Add takes in one profile.
func (c *Coverage) Add(profile []byte) error {
	files, err := cover.ParseProfilesFromReader(bytes.NewReader(profile))
	if c.counts == nil {
		c.counts = map[block]int{}
	}
	for _, file := range files {
		c.mode = file.Mode
		for _, b := range file.Blocks {
			count := b.Count
			b.Count = 0
			c.counts[block{file.FileName, b}] += count
		}
	}
	return err
}

func (c *Coverage) blocks() []block {
	return slices.SortedFunc(maps.Keys(c.counts), func(a, b block) int {
		return cmp.Or(strings.Compare(a.file, b.file), a.StartLine-b.StartLine, a.StartCol-b.StartCol, a.EndLine-b.EndLine, a.EndCol-b.EndCol)
	})
}

// Profile returns the merged profile, in the format of `go test -coverprofile`.
func (c *Coverage) Profile() []byte {
	text := fmt.Appendf(nil, "mode: %s\n", cmp.Or(c.mode, "set"))
	for _, b := range c.blocks() {
		count := c.counts[b]
		if c.mode == "set" {
			count = min(count, 1)
		}
		text = fmt.Appendf(text, "%s:%d.%d,%d.%d %d %d\n", b.file, b.StartLine, b.StartCol, b.EndLine, b.EndCol, b.NumStmt, count)
	}
	return text
}

// Packages counts each package's statements.
func (c *Coverage) Packages() []event.Coverage {
	byPath := map[string]event.Coverage{}
	for b, count := range c.counts {
		tally := byPath[path.Dir(b.file)]
		tally.Package = path.Dir(b.file)
		tally.Statements += b.NumStmt
		tally.Covered += b.NumStmt * min(count, 1)
		byPath[tally.Package] = tally
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b event.Coverage) int { return strings.Compare(a.Package, b.Package) })
}
