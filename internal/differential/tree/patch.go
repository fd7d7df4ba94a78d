package tree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Patch returns what `git apply` needs to turn one tree's text files into the
// other's. It is empty when they are the same.
func Patch(from, to Tree) string {
	names := slices.Concat(from.Files(), to.Files())
	slices.Sort(names)
	var patch strings.Builder
	for _, name := range slices.Compact(names) {
		before, was := from.entries[name]
		after, is := to.entries[name]
		if before == after {
			continue
		}
		oldName, newName := "a/"+name, "b/"+name
		fmt.Fprintf(&patch, "diff --git %s %s\n", oldName, newName)
		switch {
		case !was:
			oldName = "/dev/null"
			fmt.Fprintf(&patch, "new file mode 100%o\n", after.mode)
		case !is:
			newName = "/dev/null"
			fmt.Fprintf(&patch, "deleted file mode 100%o\n", before.mode)
		}
		patch.WriteString(udiff.Unified(oldName, newName, before.text, after.text))
	}
	return patch.String()
}
