package differential

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/internal/differential/tree"
)

const recipe = `
To reproduce, in a copy of the unedited module and with an empty ASSAY_CACHE_DIR:

	assay test %[1]s
	git apply --allow-empty before.patch
	assay test %[1]s
	git apply --allow-empty edit.patch
	assay test %[1]s
	go test -count=1 %[1]s ./...

If the result came from a state older than these, repeat the campaign with its seed.
assay.json is the answer that was judged.
`

// keep writes what is needed to reproduce a record's findings, and returns the
// folder that holds it.
func (c *Campaign) keep(r Record, a answer) (string, error) {
	var note strings.Builder
	fmt.Fprintf(&note, "%s, seed %d, step %d, %s: %s\n\n", r.Module, r.Seed, r.Step, r.Kind, r.Edit)
	for _, f := range r.Findings {
		fmt.Fprintf(&note, "%s %s: %s\n", f.Class, f.Test, f.Detail)
	}
	var flags []string
	for _, flag := range c.workspace.flags {
		flags = append(flags, "'"+strings.ReplaceAll(flag, "'", `'\''`)+"'")
	}
	fmt.Fprintf(&note, recipe, strings.Join(flags, " "))

	dir := filepath.Join(c.options.Evidence, fmt.Sprintf("%s-%d-%d-%s", strings.ReplaceAll(r.Module, "/", "_"), r.Seed, r.Step, r.Kind))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	for name, text := range map[string]string{
		"README":       note.String(),
		"before.patch": tree.Patch(c.stack[0].files, c.seen),
		"edit.patch":   tree.Patch(c.seen, c.top().files),
		"assay.json":   string(a.raw),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return "", err
		}
	}
	return dir, nil
}
