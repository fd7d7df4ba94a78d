package building

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// coverUntested returns the profile of each package without test files, by
// import path. Its statements count, as they do for `go test`.
func (b Builder) coverUntested(ctx context.Context, dir string, flags []string, batch []*listing.Package) (map[string][]byte, error) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(p *listing.Package) bool { return len(p.Root.TestFiles) > 0 || !p.Options.Cover })
	if len(batch) == 0 {
		return nil, nil
	}
	m, file := batch[0].Module, filepath.Join(dir, "cover")
	args := slices.Concat([]string{"test", "-vet=off", "-coverprofile=" + file}, flags, m.CoverArgs)
	if _, problems, err := gocmd.Capture(b.command(ctx, m, dir, args, batch)); err != nil {
		return nil, m.Toolchain.Failure(ctx, m.Env.Dir, problems, err)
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
