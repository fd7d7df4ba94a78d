package differential

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/differential/tree"
)

// remembered is how many of the last comparisons go into a finding's evidence.
const remembered = 4

const recipe = `
The command was: assay test %s

assay.json is its answer, and edit.patch the change since the run before.
The numbered folders hold the last trees that assay was shown, and the revisions that --affected compared them with.
To show them to a binary again, starting from an empty store:

	differential replay BINARY %s

If the result came from a state older than these, repeat the campaign with its seed and a new journal.
`

// steps is what Replay needs besides the trees.
type steps struct {
	Options Options
	Records []Record
}

// keep writes what is needed to reproduce the findings of the last comparison,
// and returns the folder that holds it.
func (c *Campaign) keep(a answer) (string, error) {
	last := c.history[len(c.history)-1]
	r := last.record
	dir := filepath.Join(c.options.Evidence, fmt.Sprintf("%s-%d-%d-%s-%s", strings.ReplaceAll(r.Module, "/", "_"), r.Seed, r.Step, r.Kind, r.Variant))
	var note strings.Builder
	fmt.Fprintf(&note, "%s, %s, seed %d, step %d, saved %s, %s: %s\n\n", r.Module, r.Go, r.Seed, r.Step, r.Save, r.Kind, r.Edit)
	for _, f := range r.Findings {
		fmt.Fprintf(&note, "%s %s: %s\n", f.Class, f.Test, f.Detail)
	}
	fmt.Fprintf(&note, recipe, strings.Join(a.args, " "), dir)

	before, saved := c.stack[0].files, steps{Options: c.options}
	err := before.Write(filepath.Join(dir, "unedited"))
	for i, s := range c.history {
		saved.Records = append(saved.Records, s.record)
		err = errors.Join(err, s.files.Write(filepath.Join(dir, fmt.Sprint(i), "files")), s.revision.Write(filepath.Join(dir, fmt.Sprint(i), "revision")))
		if i < len(c.history)-1 {
			before = s.files
		}
	}
	encoded, encodeErr := json.MarshalIndent(saved, "", "  ")
	for name, text := range map[string]string{
		"README":     note.String(),
		"steps.json": string(encoded),
		"edit.patch": tree.Patch(before, last.files),
		"assay.json": string(a.raw),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir, errors.Join(err, encodeErr)
}

// Replay repeats the comparisons in a finding's evidence with any binary. New
// evidence goes to the folder "replayed" inside the old.
func Replay(ctx context.Context, assay, evidence string, emit func(Record) error) (err error) {
	data, err := os.ReadFile(filepath.Join(evidence, "steps.json"))
	if err != nil {
		return fmt.Errorf("name the folder of one finding: %w", err)
	}
	var saved steps
	if err := json.Unmarshal(data, &saved); err != nil {
		return fmt.Errorf("read steps.json in %s: %w", evidence, err)
	}
	options := saved.Options
	options.Assay, options.Source, options.Evidence = assay, filepath.Join(evidence, "unedited"), filepath.Join(evidence, "replayed")
	options.Variants = slices.DeleteFunc(options.Variants, func(v Variant) bool {
		return !slices.ContainsFunc(saved.Records, func(r Record) bool { return r.Variant == v })
	})
	c, err := Open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := c.warm(ctx, emit); err != nil {
		return err
	}
	for i, r := range saved.Records {
		files, filesErr := tree.Read(filepath.Join(evidence, fmt.Sprint(i), "files"))
		revision, revisionErr := tree.Read(filepath.Join(evidence, fmt.Sprint(i), "revision"))
		if err := errors.Join(filesErr, revisionErr); err != nil {
			return err
		}
		c.step = r.Step
		if err := c.push(ctx, state{files: files, revision: revision, command: r.Command}, r.Kind, r.Edit, emit); err != nil {
			return err
		}
	}
	return nil
}
