package edit

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/assay-build/assay/internal/differential/tree"
)

// renames moves a file to the start or the end of its package's order.
func renames(f *file) []choice {
	dir, base := path.Split(f.name)
	name := dir + pick(f.random, "a_", "z_") + base
	return []choice{{what: "rename to " + name, apply: func() tree.Tree { return f.tree.Moved(f.name, name) }}}
}

// lineShifts moves lines down and changes no token.
func lineShifts(f *file) []choice {
	end := f.syntax.Name.End()
	choices := []choice{f.splice(end, end, "\n\n// Edited.")}
	for _, function := range f.functions() {
		inside := function.Body.Lbrace + 1
		choices = append(choices, f.splice(inside, inside, "\n// Edited.\n"))
	}
	return choices
}

// dataChanges alters, shortens, removes or copies a text file that the Go file
// may read or embed.
func dataChanges(f *file) []choice {
	names := slices.DeleteFunc(f.tree.Files(), func(name string) bool { return !f.mayRead(name) })
	if len(names) == 0 {
		return nil
	}
	name := pick(f.random, names...)
	text := f.tree.Text(name)
	if text == "" || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil
	}
	offer := func(what string, apply func() tree.Tree) choice {
		return choice{offset: nowhere, what: name + ": " + what, apply: apply}
	}
	lines := slices.Collect(strings.Lines(text))
	line := f.random.IntN(len(lines))
	copied := path.Join(path.Dir(name), "z_"+path.Base(name))
	choices := []choice{
		offer("remove", func() tree.Tree { return f.tree.Without(name) }),
		offer("copy to "+copied, func() tree.Tree { return f.tree.With(copied, text) }),
		offer(fmt.Sprintf("delete line %d", line+1), func() tree.Tree {
			return f.tree.With(name, strings.Join(slices.Delete(lines, line, line+1), ""))
		}),
	}
	// These keep the file's size.
	for range 6 {
		i := f.random.IntN(len(text))
		if c := text[i]; c >= '0' && c <= '9' || c >= 'b' && c <= 'y' || c >= 'B' && c <= 'Y' {
			choices = append(choices, offer(fmt.Sprintf("change byte %d", i), func() tree.Tree {
				return f.tree.With(name, text[:i]+string(c^1)+text[i+1:])
			}))
		}
	}
	return choices
}

// mayRead reports whether the Go file names a data file or its folder.
func (f *file) mayRead(name string) bool {
	dir, base := path.Split(name)
	if path.Ext(base) == ".go" && builds(f.tree, path.Dir(name)) || describesModule(name) {
		return false
	}
	folder := path.Base(dir)
	return strings.Contains(f.text, base) ||
		dir != "" && (strings.Contains(f.text, folder+"/") || strings.Contains(f.text, folder+`"`))
}
