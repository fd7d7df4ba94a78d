package toolchain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/workspace"
)

// Omission is something that a project's own test command does, and assay does not.
type Omission struct {
	// What is a sentence that says so.
	What string
	// File is absolute, and shows it.
	File string
	Line int
	// Run is the command that does it, in the project's folder.
	Run []string
}

// Warning words the omission, with the section of assay.toml that makes it good.
func (o Omission) Warning(p Project) event.Diagnostic {
	words := make([]string, len(o.Run))
	for i, word := range o.Run {
		words[i] = strconv.Quote(word)
	}
	keys := "run = [" + strings.Join(words, ", ") + "]"
	if p.Dir != p.Root {
		keys = fmt.Sprintf("dir = %q and %s", workspace.Name(p.Root, p.Dir), keys)
	}
	return event.Warnf(event.LeftOut, "%s", o.What).At(workspace.Name(p.Root, o.File), o.Line).
		WithHelp("to run it, add a [[test.command]] with a name and " + keys + " to assay.toml")
}
