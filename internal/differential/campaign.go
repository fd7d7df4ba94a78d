// Package differential checks assay's verdicts against the truth. It makes
// seeded random edits to a copy of a Go module, and after each compares some
// variant of `assay test` with `go test`.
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
	// Source is the module's root folder. It is only read. Its tests must pass.
	Source string
	// Seed decides the edits and the commands.
	Seed uint64
	// Kinds narrows the edits, and Variants the commands, unless it is empty.
	Kinds    []edit.Kind
	Variants []Variant
	// Work splits the module into several, joined by a go.work.
	Work bool
	// Toolchain is the GOTOOLCHAIN of both sides, unless it is empty.
	Toolchain string
	// Flags, such as -short or -skip, go to both assay and go test.
	Flags []string
	// Timeout bounds one test under assay and one package under go test. The
	// default is 30 seconds.
	Timeout time.Duration
	// MemoryMiB bounds each process where the system can. The default is 2048.
	MemoryMiB int
	// Evidence is the folder that gets the trees behind each finding.
	Evidence string
	// Earlier holds records to resume from. Those of other settings are ignored.
	// A resumed campaign starts from the unedited module and an empty store, and
	// repeats no edit.
	Earlier []Record `json:"-"`
}

// Campaign is a temporary copy of a module, a private store, and the edits that
// are applied at present.
type Campaign struct {
	options   Options
	setting   Setting
	scratch   string
	workspace *workspace
	patterns  []string
	editor    edit.Editor
	// ignored has the tests on which the two sides disagreed before any edit.
	ignored map[Variant]map[testID]bool
	// stack starts with the unedited module and ends with what is on disk.
	stack []state
	// history ends with the last state that assay was shown.
	history []state
	// step numbers the last edit, and built counts those that compiled.
	step, built int
}

// state is a tree with its command and go test's verdicts, which hold again
// after an undo.
type state struct {
	files   tree.Tree
	command Command
	// revision is what --affected compares the files with. All its tests pass,
	// so whatever fails now was broken by the changes since.
	revision tree.Tree
	truth    *truth
	// record is the last comparison of this state.
	record Record
}

// maxStacked keeps the edits behind a finding few enough to read.
const maxStacked = 4

// Open copies the module. The caller must Close the campaign.
func Open(ctx context.Context, options Options) (*Campaign, error) {
	files, err := tree.Read(options.Source)
	if err != nil {
		return nil, fmt.Errorf("read the module: %w", err)
	}
	module := modfile.ModulePath([]byte(files.Text("go.mod")))
	if module == "" {
		return nil, fmt.Errorf("%s has no go.mod that names a module: give a module's root folder", options.Source)
	}
	if options.Work && !files.Has("go.work") {
		if files, err = split(files); err != nil {
			return nil, err
		}
	}
	if len(options.Variants) == 0 {
		options.Variants = Variants()
	}
	source, err := filepath.Abs(options.Source)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "differential-")
	if err != nil {
		return nil, err
	}
	c := &Campaign{
		options: options, scratch: scratch, patterns: patterns(files, module), stack: []state{{files: files}},
		setting: Setting{Module: module, Seed: options.Seed, Work: files.Has("go.work")},
		editor:  edit.Editor{Kinds: options.Kinds, Made: map[string]bool{}},
		ignored: map[Variant]map[testID]bool{},
	}
	if err := c.prepare(ctx, filepath.Base(source)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	for _, r := range options.Earlier {
		if r.Setting == c.setting && r.isEdit() {
			c.step, c.editor.Made[r.Edit] = max(c.step, r.Step), true
			if r.Built {
				c.built++
			}
		}
	}
	return c, nil
}

// prepare makes the workspace, a git repository, and learns its Go version.
func (c *Campaign) prepare(ctx context.Context, name string) error {
	// A test that crashes leaves its temporary files, which must go with the rest.
	temporary := filepath.Join(c.scratch, "tmp")
	c.workspace = &workspace{
		dir: filepath.Join(c.scratch, "work", name),
		env: []string{
			"ASSAY_CACHE_DIR=" + filepath.Join(c.scratch, "store"), "TMPDIR=" + temporary,
			// assay fixes the zone and the locale of its tests, so the oracle must too.
			"TZ=UTC", "LANG=C.UTF-8",
			// The race detector would wait a second at the end of each process.
			"GORACE=atexit_sleep_ms=0",
			"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		},
		flags:     append([]string{"-timeout=" + cmp.Or(c.options.Timeout, 30*time.Second).String()}, c.options.Flags...),
		memoryMiB: cmp.Or(c.options.MemoryMiB, 2048),
	}
	if c.options.Toolchain != "" {
		c.workspace.env = append(c.workspace.env, "GOTOOLCHAIN="+c.options.Toolchain)
	}
	if err := errors.Join(os.Mkdir(temporary, 0o700), c.restore()); err != nil {
		return err
	}
	_, err := c.workspace.output(ctx, "git", "init")
	if err == nil {
		c.setting.Go, err = c.workspace.output(ctx, "go", "env", "GOVERSION")
	}
	return err
}

// Close removes the copy and its store.
func (c *Campaign) Close() error { return os.RemoveAll(c.scratch) }

// Run warms the store, then edits until so many edits have compiled, earlier
// ones included. It hands each comparison to emit, and ends if that fails.
func (c *Campaign) Run(ctx context.Context, edits int, emit func(Record) error) (err error) {
	if c.built >= edits {
		return nil
	}
	if c.top().truth == nil {
		if err := c.warm(ctx, emit); err != nil {
			return err
		}
		if c.editor.Reached, err = c.oracle(Plain).reached(ctx, c.top().files, filepath.Join(c.scratch, "cover.out")); err != nil {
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

// restore undoes what tests wrote to the workspace.
func (c *Campaign) restore() error { return c.top().files.Write(c.workspace.dir) }

// warm fills the store for each variant that has results of its own. It sets
// aside the tests on which the two sides disagree with no edit made: those say
// nothing about edits. Plain comes last, and so is the command of an undo to here.
func (c *Campaign) warm(ctx context.Context, emit func(Record) error) (err error) {
	base := c.top()
	for _, v := range []Variant{Race, SandboxOff, Plain} {
		if v != Plain && !slices.Contains(c.options.Variants, v) {
			continue
		}
		base.command = Command{Variant: v, Save: tree.InPlace}
		if base.truth, err = c.oracle(v).all(ctx); err != nil {
			return err
		}
		if !base.truth.green() || len(base.truth.tests) == 0 {
			return fmt.Errorf("the unedited module fails `go test`, or has no test, in the variant %s: leave failing tests out with -skip, or raise the timeout", v)
		}
		a, err := c.compare(ctx, Baseline, "no edit")
		if err != nil {
			return err
		}
		if a.fault != "" {
			return errors.New(a.fault)
		}
		if len(base.record.Findings)*2 > len(base.truth.tests) {
			return fmt.Errorf("assay and go test disagree on most tests before any edit, which leaves little to compare: see %s", base.record.Evidence)
		}
		c.ignored[v], c.history = map[testID]bool{}, nil
		for _, f := range base.record.Findings {
			c.ignored[v][testID(f.Test)] = true
		}
		if err := emit(base.record); err != nil {
			return err
		}
	}
	return nil
}

// undo takes back none, some or all of the stacked edits. Mostly assay is not
// shown the result, and meets the undo and the next edit at once.
func (c *Campaign) undo(ctx context.Context, random *rand.Rand, emit func(Record) error) error {
	top, depth := c.top(), len(c.stack)-1
	keepOneIn := 2
	if !top.truth.green() {
		// Tests that already fail cannot show a wrong pass.
		keepOneIn = 8
	}
	if depth == 0 || depth < maxStacked && top.truth.stackable() && random.IntN(keepOneIn) == 0 {
		return nil
	}
	c.stack = c.stack[:1+random.IntN(min(depth, maxStacked))]
	if random.IntN(5) > 0 {
		return nil
	}
	if _, err := c.compare(ctx, Undo, fmt.Sprintf("undo %d of %d", depth+1-len(c.stack), depth)); err != nil {
		return err
	}
	return emit(c.top().record)
}

// edit draws a command and a series of edits, and compares after each edit.
func (c *Campaign) edit(ctx context.Context, random *rand.Rand, emit func(Record) error) error {
	command, editor := drawCommand(random, c.options.Variants, c.patterns), c.editor
	if kind, ok := favoured[command.Variant]; ok && len(editor.Kinds) == 0 && random.IntN(8) == 0 {
		editor.Kinds = []edit.Kind{kind}
	}
	series, err := editor.Draw(c.top().files, random)
	if err != nil {
		return err
	}
	for i, e := range series {
		if i > 0 {
			if !c.top().truth.stackable() {
				break
			}
			c.step++
		}
		next := state{files: e.After, command: command}
		if command.Variant.affected() {
			// The latest revision makes the smallest change, which is the easiest to miss.
			green := slices.DeleteFunc(slices.Clone(c.stack), func(s state) bool { return !s.truth.green() })
			next.revision = green[len(green)-1].files
			if i == 0 && random.IntN(3) == 0 {
				next.revision = green[random.IntN(len(green))].files
			}
		}
		if err := c.push(ctx, next, e.Kind, e.Summary, emit); err != nil {
			return err
		}
	}
	return nil
}

// push makes one edit and compares.
func (c *Campaign) push(ctx context.Context, next state, kind edit.Kind, summary string, emit func(Record) error) error {
	before := c.top().truth
	c.stack = append(c.stack, next)
	a, err := c.compare(ctx, kind, summary)
	if err != nil {
		return fmt.Errorf("after %s: %w", summary, err)
	}
	record := c.top().record
	if record.Built {
		c.built++
		// It takes the word of two runs, so that one flaky failure does not count.
		record.Broke = c.top().truth.worseThan(before) && (a.exitCode == 1 || has(record.Findings, WrongPass) || has(record.Findings, Isolated))
	}
	return emit(record)
}
