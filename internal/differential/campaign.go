// Package differential checks assay's cache against the truth. It makes seeded
// random edits to a copy of a Go module, and after each compares the verdicts of
// a warm `assay test` with those of a fresh `go test -count=1`.
//
// assay is a black box here: a binary's path and its documented JSON.
//
// `go test` runs the edited code with no sandbox. Choose modules whose tests
// could do no harm if they went wrong, or use a disposable machine.
package differential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/internal/differential/edit"
	"github.com/assay-build/assay/internal/differential/tree"
)

// Options describes a campaign on one module.
type Options struct {
	// Assay is the absolute path of the binary to check.
	Assay string
	// Source is the module's root folder. It is only read.
	Source string
	// Seed decides the edits.
	Seed uint64
	// Kinds narrows the edits, unless it is empty.
	Kinds []edit.Kind
	// Flags, such as -short or -skip, go to both assay and go test.
	Flags []string
	// Timeout bounds one test under assay and one package under go test. The
	// default is 30 seconds.
	Timeout time.Duration
	// MemoryMiB bounds each process where the system can. The default is 2048.
	MemoryMiB int
	// Evidence is the folder that gets the patches behind each finding.
	Evidence string
	// Earlier holds records to resume from. Those of other modules and seeds are
	// ignored. A resumed campaign starts from the unedited module and an empty
	// store, and repeats no edit.
	Earlier []Record
}

// Campaign is a temporary copy of a module, a private store, and the edits that
// are applied at present.
type Campaign struct {
	options   Options
	scratch   string
	workspace *workspace
	oracle    oracle
	judge     judge
	editor    edit.Editor
	// stack starts with the unedited module and ends with what is on disk.
	stack []state
	// seen is the tree that assay was last shown.
	seen tree.Tree
	// step numbers the last edit, and built counts those that compiled.
	step, built int
}

// state is a tree with its fresh verdicts, which hold again after an undo.
type state struct {
	files tree.Tree
	truth *truth
	// broke says that the edit which led here broke a test.
	broke bool
}

// maxStacked keeps the patches behind a finding short enough to read.
const maxStacked = 4

// Open copies the module. The caller must Close the campaign.
func Open(options Options) (*Campaign, error) {
	files, err := tree.Read(options.Source)
	if err != nil {
		return nil, fmt.Errorf("read the module: %w", err)
	}
	module := modfile.ModulePath([]byte(files.Text("go.mod")))
	if module == "" {
		return nil, fmt.Errorf("%s has no go.mod that names a module: give a module's root folder", options.Source)
	}
	source, err := filepath.Abs(options.Source)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "differential-")
	if err != nil {
		return nil, err
	}
	// A test that crashes leaves its temporary files, which must go with the rest.
	temporary := filepath.Join(scratch, "tmp")
	if err := os.Mkdir(temporary, 0o700); err != nil {
		return nil, errors.Join(err, os.Remove(scratch))
	}
	c := &Campaign{options: options, scratch: scratch, stack: []state{{files: files}}, seen: files}
	c.workspace = &workspace{
		dir: filepath.Join(scratch, "work", filepath.Base(source)),
		// assay fixes the zone and the locale of its tests, so the oracle must too.
		env:       []string{"ASSAY_CACHE_DIR=" + filepath.Join(scratch, "store"), "TMPDIR=" + temporary, "TZ=UTC", "LANG=C.UTF-8"},
		flags:     append([]string{"-timeout=" + cmp.Or(options.Timeout, 30*time.Second).String()}, options.Flags...),
		memoryMiB: cmp.Or(options.MemoryMiB, 2048),
	}
	c.oracle = oracle{c.workspace, module, c.write}
	c.judge = judge{fresh: c.oracle.some, again: c.again, ignored: map[testID]bool{}}
	c.editor = edit.Editor{Kinds: options.Kinds, Made: map[string]bool{}}
	for _, r := range options.Earlier {
		if r.Module == module && r.Seed == options.Seed && r.isEdit() {
			c.step, c.editor.Made[r.Edit] = max(c.step, r.Step), true
			if r.Built {
				c.built++
			}
		}
	}
	return c, nil
}

// Close removes the copy and its store.
func (c *Campaign) Close() error { return os.RemoveAll(c.scratch) }

// Run warms the store, then edits until so many edits have compiled, earlier
// ones included. It hands each comparison to emit, and ends if that fails.
func (c *Campaign) Run(ctx context.Context, edits int, emit func(Record) error) error {
	if c.built >= edits {
		return nil
	}
	if c.top().truth == nil {
		if err := c.warm(ctx, emit); err != nil {
			return err
		}
	}
	for c.built < edits {
		c.step++
		random := rand.New(rand.NewPCG(c.options.Seed, uint64(c.step)))
		if err := c.undo(ctx, random, emit); err != nil {
			return err
		}
		if err := c.edit(ctx, random, emit); err != nil {
			return err
		}
	}
	return nil
}

func (c *Campaign) top() *state { return &c.stack[len(c.stack)-1] }

func (c *Campaign) write() error { return c.top().files.Write(c.workspace.dir) }

// warm fills the store, and sets aside the tests on which the two sides disagree
// with no edit made: those say nothing about the cache.
func (c *Campaign) warm(ctx context.Context, emit func(Record) error) error {
	base := c.top()
	err := c.write()
	if err != nil {
		return err
	}
	if base.truth, err = c.oracle.all(ctx); err != nil {
		return err
	}
	if len(base.truth.unbuilt) > 0 || len(base.truth.tests) == 0 {
		return errors.New("the unedited module does not build, or runs no test in time: see `go test ./...` there, or raise the timeout")
	}
	if c.editor.Reached, err = c.oracle.reached(ctx, base.files, filepath.Join(c.scratch, "cover.out")); err != nil {
		return err
	}
	record, a, err := c.compare(ctx, Baseline, "no edit")
	if err != nil {
		return err
	}
	if a.fault != "" {
		return errors.New(a.fault)
	}
	if len(record.Findings)*2 > len(base.truth.tests) {
		return fmt.Errorf("assay and go test disagree on most tests before any edit, which leaves little to compare: see %s", record.Evidence)
	}
	for _, f := range record.Findings {
		c.judge.ignored[testID(f.Test)] = true
	}
	return emit(record)
}

// undo takes back none, some or all of the stacked edits. Half the time assay
// is not shown the result, and meets the undo and the next edit at once.
func (c *Campaign) undo(ctx context.Context, random *rand.Rand, emit func(Record) error) error {
	top, depth := c.top(), len(c.stack)-1
	keepOneIn := 2
	if top.broke {
		// Tests that already fail cannot pass stale.
		keepOneIn = 8
	}
	if depth == 0 || depth < maxStacked && len(top.truth.unbuilt) == 0 && !top.truth.runaway && random.IntN(keepOneIn) == 0 {
		return nil
	}
	c.stack = c.stack[:1+random.IntN(depth)]
	if random.IntN(2) == 0 {
		return nil
	}
	if err := c.write(); err != nil {
		return err
	}
	record, _, err := c.compare(ctx, Undo, fmt.Sprintf("undo %d of %d", depth+1-len(c.stack), depth))
	if err != nil {
		return err
	}
	return emit(record)
}

func (c *Campaign) edit(ctx context.Context, random *rand.Rand, emit func(Record) error) error {
	before := *c.top()
	e, err := c.editor.Draw(before.files, random)
	if err != nil {
		return err
	}
	c.stack = append(c.stack, state{files: e.After})
	now := c.top()
	if err := c.write(); err != nil {
		return err
	}
	if now.truth, err = c.oracle.all(ctx); err != nil {
		return fmt.Errorf("after %s: %w", e.Summary, err)
	}
	record, a, err := c.compare(ctx, e.Kind, e.Summary)
	if err != nil {
		return fmt.Errorf("after %s: %w", e.Summary, err)
	}
	if record.Built {
		c.built++
		now.broke = broke(before.truth, now.truth, a, record.Findings)
		record.Broke = now.broke
	}
	return emit(record)
}

// broke reports whether a test that passed before an edit fails after it, on
// the word of two runs, so that one flaky failure does not count.
func broke(before, after *truth, a answer, findings []Finding) bool {
	return slices.ContainsFunc(a.Data.Tests, func(c claim) bool {
		dir, _ := c.ID.split()
		stale := slices.ContainsFunc(findings, func(f Finding) bool { return f.Class == Stale && f.Test == string(c.ID) })
		return before.verdict(c.ID) == passed && after.packages[dir] == failed && !after.verdict(c.ID).green() &&
			(c.Status == failed || stale)
	})
}

// compare shows assay the top of the stack and judges its answer.
func (c *Campaign) compare(ctx context.Context, kind edit.Kind, summary string) (Record, answer, error) {
	top := c.top()
	var args []string
	if top.truth.runaway {
		// Each test that hangs would cost a whole timeout. Cached ones are still listed.
		args = append(args, "--fail-fast")
	}
	a, err := c.workspace.ask(ctx, c.options.Assay, args...)
	if err == nil {
		// Below the namespaces level, assay's tests can write to the workspace too.
		err = c.write()
	}
	if err != nil {
		return Record{}, a, err
	}
	record := Record{
		Module: c.oracle.module, Seed: c.options.Seed, Step: c.step, Kind: kind, Edit: summary,
		Stacked: len(c.stack) - 1, Built: len(top.truth.unbuilt) == 0, Runaway: top.truth.runaway,
	}
	record.count(a)
	j := c.judge
	j.exhaustive = kind == Baseline
	if record.Findings, err = j.compare(ctx, a, top.truth); err == nil && len(record.Findings) > 0 {
		record.Evidence, err = c.keep(record, a)
	}
	c.seen = top.files
	return record, a, err
}

func (c *Campaign) again(ctx context.Context, id testID) (status, error) {
	a, err := c.workspace.ask(ctx, c.options.Assay, string(id))
	if err != nil || len(a.Data.Tests) == 0 {
		return "", err
	}
	return a.Data.Tests[0].Status, c.write()
}
