package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/outputs"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/sandbox"
)

// product is one execution of an action.
type product struct {
	executor.Outcome
	outputs.Archive
	// receipt is nil unless a worker made it.
	receipt *receipt
	// uncached says why no trace can vouch for it, or is "".
	uncached string
}

// produce runs an action on a worker if one will have it, and else here.
func (b *builder) produce(ctx context.Context, a *declared, before state) (made product, err error) {
	for _, dir := range a.Folders() {
		before.Path(besidePrefix + b.name(dir))
	}
	if made = b.produceAway(ctx, a); made.receipt == nil {
		made, err = b.produceHere(ctx, a, before, a.Command)
	}
	if a.report.DurationMS = made.Duration.Milliseconds(); err == nil {
		a.report.Output = string(made.Output)
	}
	return made, err
}

func (b *builder) actionOf(a *declared, command toolchain.Command) executor.Action {
	action := commandAction(a.tools, command, a.env, nil)
	if action.Timeout = a.Timeout; action.Timeout == 0 {
		action.Timeout = stepTimeout
	}
	if path := program(toolchain.Command{Args: a.Run, Dir: b.Root}, a.env); path != "" {
		action.Readable = append(action.Readable, toolchain.Installation(path)...)
	}
	return action
}

func (b *builder) produceHere(ctx context.Context, a *declared, before state, command toolchain.Command) (made product, err error) {
	b.slots <- struct{}{}
	defer func() { <-b.slots }()
	action := b.actionOf(a, command)
	// Only namespaces keep its writes, and the clearing of its outputs, from the workspace.
	inPlace, strangers := a.box.Level() != sandbox.Namespaces, []string(nil)
	var backup outputs.Backup
	if inPlace {
		backup = a.Back()
		action.Env = append(action.Env, outputs.InPlace)
		a.Remove(b.made(a.name, a.env.secrets))
		if strangers = a.Present(); strangers != nil {
			made.uncached = "it did not make " + strangers[0] + ", which this sandbox level cannot hide from it"
		}
	}
	if made.Outcome, err = b.execute(ctx, a.job, before, action); err == nil {
		made.Archive, err = a.judge(made.Outcome)
	}
	if inPlace {
		after := b.newLook()
		untouched := slices.DeleteFunc(slices.Clone(strangers), func(name string) bool {
			return !after.File("content " + name).Since.Before(made.Started)
		})
		for _, name := range untouched {
			delete(made.Manifest, name)
		}
		if err != nil || b.request.CheckDeterminism {
			if failure := a.Restore(backup, b.memo); failure != nil {
				b.Warn(a.at(event.Warnf(event.StrayOutput, "the outputs of %s could not be put back as they were: %v", a.name, failure)))
			}
		}
	}
	return made, err
}

// judge returns what an execution produced.
func (a *declared) judge(outcome executor.Outcome) (outputs.Archive, error) {
	if outcome.ExitCode != 0 {
		d := event.Errorf(event.BuildFailed, "%s failed: %s\n%s", a.name, ending(outcome.Outcome), strings.TrimSpace(string(outcome.Output)))
		if i := slices.IndexFunc(outcome.Dials, func(d sandbox.Dial) bool { return d.Blocked }); i >= 0 {
			d.Help = "it tried to reach " + outcome.Dials[i].Address + ", and actions have no network"
		} else if len(outcome.Hidden) > 0 {
			d.Help = "the sandbox hides " + outcome.Hidden[0] + ", or keeps it read-only"
		}
		return outputs.Archive{}, d
	}
	data, ok := outcome.Files[outputs.File]
	if !ok {
		return outputs.Archive{}, errors.New("its outputs are larger than 256 MiB")
	}
	return a.Unpack(data)
}

// compareAgain builds a second time, with what must not matter changed.
func (b *builder) compareAgain(ctx context.Context, a *declared, before state, first product) error {
	command := a.Command
	command.Args = a.Wrap(a.Run, true)
	// Many programs write the time in seconds.
	time.Sleep(time.Until(first.Started.Add(first.Duration + time.Second)))
	second, err := b.produceHere(ctx, a, before, command)
	if err != nil {
		return err
	}
	if differences := outputs.Differences(first.Archive, second.Archive, a.env.secrets.Redact); differences != "" {
		return event.Errorf(event.NotDeterministic, "%s gave different outputs in two builds\n%s", a.name, a.env.secrets.Redact(differences)).
			WithHelp("the second was later, and had another TMPDIR and more folders on PATH; keep those and random values out of the outputs")
	}
	return nil
}

// traceOf returns nil, and says why in the product, if no trace can vouch for it.
func (b *builder) traceOf(a *declared, before state, made *product) *actions.Trace {
	folders := a.Folders()
	seen := observeCommand(a.tools, a.Command, a.env, a.box.Level(), made.Outcome)
	seen.byTool, seen.beside = false, folders
	seen.accesses = a.inputs(seen.accesses)
	after := b.freshLook(a.outputs)
	paths, err := seen.digest(before, after)
	switch text := string(made.Data); {
	case made.uncached != "":
	case made.Unobserved != "":
		made.uncached = "its reads could not all be seen: " + made.Unobserved
	case slices.ContainsFunc(made.Dials, func(d sandbox.Dial) bool { return !d.Own && !d.Blocked }):
		made.uncached = "it reached a server outside the sandbox"
	case err != nil:
		made.uncached = err.Error()
	case a.env.secrets.Redact(text) != text:
		made.uncached = "its outputs hold the value of a secret variable"
	default:
		if bytes.Contains(made.Data, []byte(b.Root)) {
			paths = append(paths, actions.Input{Name: checkoutName, Digest: cas.Join(b.Root)})
		}
		return &actions.Trace{Paths: made.receipt.vouch(paths)}
	}
	return nil
}

// inputs leaves out the outputs, which it starts without, and the folders of those, which it starts with.
func (a *declared) inputs(accesses []sandbox.Access) []sandbox.Access {
	folders := a.Folders()
	return slices.DeleteFunc(slices.Clone(accesses), func(access sandbox.Access) bool {
		return access.Ops&sandbox.List == 0 && slices.Contains(folders, access.Path) ||
			slices.ContainsFunc(a.outputs, func(output string) bool { return under(output, access.Path) })
	})
}

// beside digests a folder's names and types, without the outputs of the look's action.
func (l *look) beside(name string) cas.Digest {
	dir := filepath.Join(l.root, name)
	l.File("status " + name) // A watch follows the paths that a look has read.
	entries, err := os.ReadDir(dir)
	parts := []string{fmt.Sprint(err == nil)}
	for _, entry := range entries {
		if !slices.Contains(l.outputs, filepath.Join(dir, entry.Name())) {
			parts = append(parts, entry.Name(), entry.Type().String())
		}
	}
	return cas.Join(parts...)
}
