package differential

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/assay-build/assay/internal/differential/edit"
	"github.com/assay-build/assay/internal/differential/tree"
)

// reached returns the lines of files that some test executes. They only steer
// the choice of edits, so a test that fails under -cover does no harm.
func (o oracle) reached(ctx context.Context, files tree.Tree, profile string) (edit.Lines, error) {
	if _, err := o.all(ctx, "-coverpkg="+o.pattern, "-coverprofile="+profile); err != nil {
		return nil, err
	}
	blocks, err := os.ReadFile(profile)
	if err != nil {
		return nil, err
	}
	reached, sources := edit.Lines{}, map[string][]string{}
	for block := range strings.Lines(string(blocks)) {
		name, span, _ := strings.Cut(strings.TrimPrefix(block, o.module+"/"), ":")
		var first, last, count, ignored int
		if _, err := fmt.Sscanf(span, "%d.%d,%d.%d %d %d", &first, &ignored, &last, &ignored, &ignored, &count); err != nil || count == 0 {
			continue
		}
		if sources[name] == nil {
			sources[name] = strings.Split(files.Text(name), "\n")
		}
		// A //line directive can name lines that the file does not have.
		for n := max(first, 1); n <= min(last, len(sources[name])); n++ {
			reached[strings.TrimSpace(sources[name][n-1])] = true
		}
	}
	return reached, nil
}
