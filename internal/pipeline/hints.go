package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/sandbox"
)

// kind names the first thing that an execution was seen to do.
func (x *execution) kind() string {
	switch {
	case x.database.Connected:
		return "db"
	case len(x.served) > 0 || x.outcome.Listened || len(x.outcome.Dials) > 0:
		return "http"
	case x.outcome.Spawned:
		return "process"
	}
	return "unit"
}

// ruleHelp words the rule that gives a task's package a setting.
func ruleHelp(t *task, setting string) string {
	return fmt.Sprintf("add a [[test.rule]] with match = %q and %s to %s", t.group.ID, setting, config.Name)
}

// hints names what the sandbox did that can explain a failure or a skip.
func (x *execution) hints(root string, wrote bool, output string) []event.Hint {
	var (
		hints   = machine.Hints(output)
		blocked []string
	)
	for _, dial := range x.outcome.Dials {
		if dial.Blocked {
			blocked = append(blocked, dial.Address)
		}
	}
	if blocked != nil {
		hints = append(hints, event.Hint{
			Code: event.HintNetwork, Message: "the sandbox blocked its connection to " + some(blocked), Help: ruleHelp(x.task, "network = true"),
		})
	}
	if len(x.outcome.Hidden) > 0 {
		hints = append(hints, event.Hint{
			Code: event.HintHidden, Message: "the sandbox hides or protects " + some(x.outcome.Hidden), Help: ruleHelp(x.task, "sandbox = false"),
		})
	}
	if x.task.level == sandbox.Namespaces && strings.Contains(strings.ToLower(output), syscall.EXDEV.Error()) {
		return append(hints, event.Hint{
			Code: event.HintRename, Message: "the sandbox allows no rename or hard link between the workspace, TMPDIR and HOME, nor of a folder that was already there",
			Help: ruleHelp(x.task, "sandbox = false"),
		})
	}
	if paths := written(x.outcome.Outcome, root); paths != nil && !wrote && x.task.level == sandbox.Namespaces {
		hints = append(hints, event.Hint{
			Code: event.HintWrite, Message: "its writes to " + some(paths) + " were discarded", Help: "use --write to keep them",
		})
	}
	return hints
}

func withVariableHint(hints []event.Hint, withheld []string) []event.Hint {
	if len(withheld) == 0 {
		return hints
	}
	return append(slices.Clip(hints), event.Hint{
		Code: event.HintVariable, Message: "it looks for " + some(withheld) + ", which you have set but tests do not see",
		Help: fmt.Sprintf("use --env %s, or add pass_env = [%[1]q] under [test] in %s", withheld[0], config.Name),
	})
}

func aloneHint(t *task) event.Hint {
	return event.Hint{
		Code: event.HintAlone, Message: "it passed when the package's tests shared one process, so it leans on another test or is flaky",
		Help: ruleHelp(t, `process = "package"`),
	}
}

// some lists the first few of any number of things.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
