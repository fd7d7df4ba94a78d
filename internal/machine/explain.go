package machine

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/assay-build/assay/internal/event"
)

// Errors cross processes as text, so they are known by the system's words for them.
var (
	noRoom       = []string{syscall.ENOSPC.Error(), syscall.EDQUOT.Error()}
	noDescriptor = []string{syscall.EMFILE.Error()} // ENFILE's words begin alike.
	notAllowed   = []string{syscall.EACCES.Error()}
)

// lineWith returns the first line that reports one of some errors, or "". It passes
// over a string in quotes, as a compiler shows, and a device that is always full.
func lineWith(text string, errs []string) string {
	for line := range strings.Lines(text) {
		lower := strings.ToLower(line)
		if slices.ContainsFunc(errs, func(words string) bool {
			before, _, found := strings.Cut(lower, words)
			return found && strings.Count(before, `"`)%2 == 0 && !strings.Contains(before, "/dev/full")
		}) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

func namesScratch(line, scratch string) bool {
	return strings.Contains(line, filepath.Join(scratch, ScratchPrefix))
}

// namesTightDisk reports whether a line has a path on a disk with little room.
func namesTightDisk(line string) bool {
	return slices.ContainsFunc(strings.Fields(line), func(word string) bool {
		return filepath.IsAbs(word) && diskOf(filepath.Dir(word)).room < tightBelow
	})
}

// explainable lists the codes of the errors that a limit can cause.
var explainable = []event.Code{
	event.BuildFailed, event.VetFailed, event.ToolchainBroken, event.SandboxBroken, event.Internal, event.ConfigInvalid, event.NoModule,
}

// Explain replaces an error of assay, or of a tool, by the limit that caused it.
// It also names a limit that weakened the sandbox. Any other diagnostic stays as it is.
func Explain(d event.Diagnostic, scratch string) event.Diagnostic {
	if d.Code == event.SandboxWeaker && lineWith(d.Help, noDescriptor) != "" {
		limit := tooFewDescriptors()
		return d.WithHelp(limit.Message + "; " + limit.Help)
	}
	if d.Severity != event.Error || !slices.Contains(explainable, d.Code) && !strings.HasPrefix(string(d.Code), "postgres.") {
		return d
	}
	if lineWith(d.Message, noDescriptor) != "" {
		return tooFewDescriptors()
	}
	line, full := lineWith(d.Message, noRoom), diskOf(scratch).room < fullBelow
	switch {
	// The go command writes $WORK for its part of the scratch folder.
	case line != "" && (full || namesScratch(line, scratch) || strings.Contains(line, "$WORK")):
		return scratchFull(scratch)
	case line != "" && diskOf(scratch).room < tightBelow && !namesTightDisk(line):
		return scratchFull(scratch) // A tool that fails takes its files away, and may not name them.
	case line != "":
		return event.Errorf(event.MachineLimit, "a disk is full: %s", line).WithHelp("free some room on it; `assay doctor` shows what the scratch folder and the store have")
	case full && d.File == "" && d.Code != event.NoModule:
		return scratchFull(scratch)
	}
	if limit, ok := errors.AsType[event.Diagnostic](CanRun(scratch)); ok && namesScratch(lineWith(d.Message, notAllowed), scratch) {
		return limit
	}
	return d
}

// ExplainStore gives the warning for an error of the store, if a limit caused it.
func ExplainStore(err error) (event.Diagnostic, bool) {
	d := event.Warnf(event.MachineLimit, "the cache cannot be used: %v", err)
	if lineWith(err.Error(), noDescriptor) != "" {
		return d.WithHelp(tooFewDescriptors().Help), true
	}
	return d.WithHelp(storeHelp), lineWith(err.Error(), noRoom) != ""
}

// Hints points to a limit that a failed test's output speaks of. The test's own
// failure stands, since it may have made that error up or brought it about.
func Hints(output string) []event.Hint {
	switch {
	case lineWith(output, noRoom) != "":
		return []event.Hint{{
			Code: event.MachineLimit, Message: "it may have run out of space; in the sandbox, its temporary folders are in memory",
			Help: "free some room, or run it with --sandbox off and " + scratchVariable() + " on a large disk",
		}}
	case lineWith(output, noDescriptor) != "":
		d := tooFewDescriptors()
		return []event.Hint{{Code: d.Code, Message: d.Message, Help: "close what it opens, or raise the limit with `ulimit -n`"}}
	}
	return nil
}
