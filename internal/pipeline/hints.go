package pipeline

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/sandbox"
)

// hints names what the machine, the servers and the sandbox did that can explain a failure or a skip.
func (r *run) hints(a *attempt, output string) []event.Hint {
	t, own := a.task, a.processes[0]
	unset := slices.DeleteFunc(slices.Clone(a.evidence.Variables), func(name string) bool {
		_, set := t.Env.Values[name]
		return set
	})
	symptoms := servers.Symptoms{Group: t.Part.Info.ID, Rules: t.Rules, Connected: a.used.Database.Connected, Outside: a.used.Outside, Dials: own.Dials, Unset: unset, Output: output}
	hints := append(t.Pool.Hints(symptoms), machine.Hints(output)...)
	add := func(code event.Code, message, help string) {
		hints = append(hints, event.Hint{Code: code, Message: message, Help: help})
	}
	var blocked []string
	for _, dial := range own.Dials {
		if dial.Blocked {
			blocked = append(blocked, dial.Address)
		}
	}
	if blocked != nil {
		add(event.HintNetwork, "the sandbox blocked its connection to "+event.Some(blocked), t.RuleHelp("network = true"))
	}
	if own.StoodIn && own.Duration > quickFailure && blocked == nil {
		add(event.HintHidden, "the sandbox shows it only a few users and hosts", t.RuleHelp("network = true"))
	}
	if len(own.Hidden) > 0 {
		add(event.HintHidden, "the sandbox hides or protects "+event.Some(own.Hidden), t.RuleHelp("sandbox = false"))
	}
	if t.Level == sandbox.Namespaces && strings.Contains(strings.ToLower(output), syscall.EXDEV.Error()) {
		add(event.HintRename, "the sandbox allows no rename or hard link between the workspace, TMPDIR and HOME, nor of a folder that was already there", t.RuleHelp("sandbox = false"))
	} else if paths := r.discardedWrites(a); paths != nil {
		add(event.HintWrite, "its writes to "+event.Some(paths)+" were discarded", "use --write to keep them")
	}
	return hints
}

func (r *run) discardedWrites(a *attempt) []string {
	if r.request.Write || a.task.Level != sandbox.Namespaces {
		return nil
	}
	return a.processes[0].Written(r.workspace.Root)
}

// noticeConduct tells what the sandbox had to do about a process.
func (r *run) noticeConduct(a *attempt) {
	own, id := a.processes[0], a.tests[0].ID
	if own.Omitted > 0 {
		r.tally.notice(event.Warnf(event.OutputTruncated, "printed so much that the middle of its output was left out"), id)
	}
	if own.Leaked > 0 {
		r.tally.notice(event.Warnf(event.LeakedProcesses, "left processes running, which were killed"), id)
	}
	// Arguments or variables with a write look like an attempt to update golden files.
	if len(r.request.Args)+len(r.request.Env) > 0 && r.discardedWrites(a) != nil {
		r.tally.notice(event.Warnf(event.WritesDiscarded, "wrote to the workspace, and the writes were discarded").WithHelp("use --write to keep them"), id)
	}
}

// suggestSharing points out set-up that every test pays for.
func (r *run) suggestSharing(w *work) {
	const costly, many = 300 * time.Millisecond, 5
	if w.part.Info.HasSetUp && len(w.misses) >= many && w.setUp >= costly {
		d := event.Warnf(event.CostlySetUp, "each of %d tests in %s spent at least %s outside the test itself, as in TestMain", len(w.misses), w.part.Info.ID, w.setUp.Round(10*time.Millisecond))
		d.Severity = event.Info
		r.tally.diagnose(d.WithHelp("to pay that once, " + w.misses[0].task.RuleHelp(`process = "package"`)))
	}
}
