package building

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// ForDebugger makes a package's test binary in a folder, as Delve itself would: with
// debugging information, and with neither optimisation nor inlining.
func ForDebugger(ctx context.Context, p *listing.Package, dir string) (binary string, err error) {
	m, binary := p.Module, filepath.Join(dir, binaryName(p))
	// Breakpoints are set by the files' real paths.
	args := slices.Concat([]string{"test", "-c", "-vet=off", "-o", binary}, m.Options.BuildArgs, []string{"-trimpath=false", "-gcflags=all=-N -l"})
	for _, value := range m.Options.LDFlags {
		args = append(args, "-ldflags="+value)
	}
	_, text, err := Builder{}.run(ctx, m, dir, args, []*listing.Package{p})
	if err == nil {
		return binary, nil
	}
	problems, err := readProblems(ctx, m, text, event.BuildFailed, err)
	if err != nil {
		return "", err
	}
	return "", problems[0]
}
