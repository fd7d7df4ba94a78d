// Package ledger makes a safe step of a build tool that skips what it takes to be
// up to date. Such a tool trusts modification times, and knows only the inputs
// that someone declared. A ledger remembers every path that the tool ever used,
// so that an adapter can force the work which the tool would wrongly skip.
package ledger

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Change is a path that is not as the tool's last run left it.
type Change struct {
	Path string
	// Evident says that it is a file whose modification time shows the edit.
	Evident bool
	// Folder says that the names in a folder changed.
	Folder bool
	// Made says that the tool itself made the file.
	Made bool
}

// Tool says how to keep one tool honest.
type Tool struct {
	// File is where its ledger is kept, in a folder from Steps.Folder.
	File string
	// Mend is called before the tool runs. If known is false, anything may have
	// changed: the last run was cut short, not observed, or had other settings.
	// It reports whether it forced work, which it must unless known is true.
	Mend func(changes []Change, known bool) (forced bool, err error)
	// Made, if not nil, lists what a run left in Shared folders.
	Made func(toolchain.Outcome) []string
}

// page is what is kept.
type page struct {
	// Whole says that the last run ended, and that Paths has all that it used.
	Whole    bool
	Failed   bool
	Settings cas.Digest
	Ended    time.Time
	Paths    map[string]entry
	Products map[string]bool
	// Read holds the files whose content any run has read.
	Read map[string]bool
}

type entry struct {
	Exists, Folder bool
	// Stamp is set for a file, and Names for a folder that was listed.
	Stamp stamp.Stamp
	Names cas.Digest
	// Unsure says that it may have changed while the tool ran.
	Unsure bool
}

func (e entry) listed() bool { return e.Names != cas.Digest{} }

func look(path string, list bool) entry {
	info, err := os.Lstat(path)
	if err != nil {
		return entry{}
	} else if !info.IsDir() {
		return entry{Exists: true, Stamp: stamp.Of(info)}
	}
	e := entry{Exists: true, Folder: true}
	if list {
		var names []string
		entries, _ := os.ReadDir(path) // Then the tool saw none either.
		for _, child := range entries {
			names = append(names, child.Name())
		}
		e.Names = cas.Join(names...)
	}
	return e
}

type keeper struct {
	Tool
	page
	step    toolchain.Step
	started time.Time
	// unseen holds the paths that the step's own trace does not cover.
	unseen []string
	// settled says that none of those changed during the run.
	settled bool
	// entrusted holds the changes that were left for the tool to notice, and missed
	// says that it did not read one of them again.
	entrusted []Change
	missed    bool
}

// Run runs a step, whose outcome is reused only while all that any run of it used
// is unchanged. If the tool passes over an edit, a second run forces the work.
func Run(ctx context.Context, steps toolchain.Steps, step toolchain.Step, tool Tool) (toolchain.Outcome, error) {
	if step.Weigh == nil {
		step.Weigh = toolchain.AllRead
	}
	k := &keeper{Tool: tool, step: step}
	step.Prepare, step.Finish = k.prepare, k.finish
	// With the ledger among them, only the latest run's outcome is reused, which is
	// the one that the tool's folder is in the state of.
	step.Products = func(toolchain.Outcome) []string { return append(k.unseen, k.File) }
	step.Sound = func(outcome toolchain.Outcome) bool {
		if k.step.Sound != nil {
			return k.settled && k.step.Sound(outcome)
		}
		return k.settled && outcome.ExitCode == 0
	}
	outcome, err := steps.Run(ctx, step)
	if err == nil && k.missed {
		return steps.Run(ctx, step)
	}
	return outcome, err
}

func (k *keeper) prepare() error {
	k.page = page{}
	if data, err := os.ReadFile(k.File); err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&k.page) != nil || k.Paths == nil {
		k.page = page{Paths: map[string]entry{}}
	}
	if k.Read == nil {
		k.Read, k.Whole = map[string]bool{}, false
	}
	words := slices.Clone(k.step.Args)
	for _, v := range k.step.Env {
		words = append(words, v.Name, v.Value)
	}
	settings := cas.Join(append(words, os.Getenv("PATH"))...)
	// Any later edit then gives another stamp, and shows as one during the run.
	stamp.Settle(time.Now())
	k.started = time.Now()
	changes := k.turn()
	// A run that no change explains is due to a setting, or was asked for.
	known := k.Whole && k.Settings == settings && (len(changes) > 0 || k.Failed)
	k.Whole, k.Settings = false, settings
	unsaved := k.save()
	forced, err := k.Mend(changes, known)
	if k.entrusted = changes; forced {
		k.entrusted = nil
	}
	return errors.Join(unsaved, err)
}

// turn brings the entries up to date, and says which were not.
func (k *keeper) turn() (changes []Change) {
	for _, path := range slices.Sorted(maps.Keys(k.Paths)) {
		was := k.Paths[path]
		now := look(path, was.listed())
		if now != was {
			evident := !was.Unsure && was.Exists && now.Stamp.Modified > max(k.Ended.UnixNano(), was.Stamp.Modified)
			changes = append(changes, Change{Path: path, Evident: evident, Folder: was.Folder && now.Folder, Made: k.Products[path]})
		}
		k.Paths[path] = now
	}
	return changes
}

func (k *keeper) finish(outcome toolchain.Outcome, used []sandbox.Access) {
	seen, own := map[string]sandbox.Access{}, map[string]bool{}
	for _, a := range used {
		trusted := slices.ContainsFunc(k.step.Trusted, func(dir string) bool { return workspace.Within(dir, a.Path) })
		if trusted || k.step.Weigh(a) == toolchain.Unused {
			continue
		}
		seen[a.Path] = a
		if a.Ops&sandbox.Write != 0 {
			own[a.Path], own[filepath.Dir(a.Path)] = true, true
		}
		if _, ok := k.Paths[a.Path]; !ok {
			k.Paths[a.Path] = entry{Exists: !a.Missing}
		}
	}
	k.missed = slices.ContainsFunc(k.entrusted, func(c Change) bool { return !c.Folder && k.Read[c.Path] && seen[c.Path].Ops&sandbox.Read == 0 })
	for path, a := range seen {
		if a.Ops&sandbox.Read != 0 && !a.Missing {
			k.Read[path] = true
		}
	}
	made := outcome.Written
	if k.Made != nil {
		made = slices.Concat(made, k.Made(outcome))
	}
	k.Products = map[string]bool{}
	for _, path := range made {
		k.Paths[path], k.Products[path], own[path] = entry{}, true, true
	}
	k.unseen, k.settled = nil, !k.missed
	for path, was := range k.Paths {
		a, traced := seen[path]
		now := look(path, was.listed() || a.Ops&sandbox.List != 0)
		now.Unsure = !own[path] && k.disturbed(was, now)
		if k.Paths[path] = now; now.Folder && (!now.listed() || a.Ops&sandbox.List != 0) || !now.Folder && traced {
			continue
		}
		k.unseen, k.settled = append(k.unseen, path), k.settled && !now.Unsure
	}
	k.Whole, k.Failed, k.Ended = used != nil && !k.missed, outcome.ExitCode != 0, time.Now()
	k.settled = k.save() == nil && k.settled
}

func (k *keeper) disturbed(was, now entry) bool {
	if now.Folder {
		return !was.Exists || was.listed() && was.Names != now.Names
	}
	return was.Exists != now.Exists || now.Exists && !now.Stamp.Before(k.started)
}

// save leaves a page that cannot be decoded if it is cut short, which is as good as none.
func (k *keeper) save() error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(k.page); err != nil {
		return err
	}
	return os.WriteFile(k.File, data.Bytes(), 0o600)
}
