package differential

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/differential/edit"
	"github.com/assay-build/assay/internal/differential/tree"
)

func (c *Campaign) oracle(v Variant) oracle {
	return oracle{c.workspace.under(v), c.setting.Module, c.patterns[0], c.restore}
}

// compare saves the top of the stack, runs both sides, and leaves the judgement
// in the state's record.
func (c *Campaign) compare(ctx context.Context, kind edit.Kind, summary string) (a answer, err error) {
	top := c.top()
	variant := top.command.Variant
	o := c.oracle(variant)
	if err := top.files.Save(c.workspace.dir, top.command.Save); err != nil {
		return a, err
	}
	if top.truth == nil {
		var flags []string
		if !goCacheIsSound(c.stack[0].files, top.files) {
			flags = append(flags, fresh)
		}
		if top.truth, err = o.all(ctx, flags...); err != nil {
			return a, err
		}
	}
	if a, err = c.show(ctx, top); err != nil {
		return a, err
	}
	top.record = Record{
		Setting: c.setting, Command: top.command, Step: c.step, Kind: kind, Edit: summary,
		Stacked: len(c.stack) - 1, Built: len(top.truth.unbuilt) == 0, Runaway: top.truth.runaway,
	}
	top.record.count(a)
	j := judge{
		fresh: o.some, ignored: c.ignored[variant.results()], affected: variant.affected(), exhaustive: kind == Baseline,
		again: func(ctx context.Context, id testID) (status, error) {
			second, err := o.workspace.ask(ctx, c.options.Assay, string(id))
			if err != nil || len(second.Data.Tests) == 0 {
				return "", err
			}
			return second.Data.Tests[0].Status, c.restore()
		},
	}
	if top.record.Findings, err = j.compare(ctx, a, top.truth); err != nil {
		return a, err
	}
	c.history = append(c.history[max(0, len(c.history)+1-remembered):], *top)
	if len(top.record.Findings) > 0 {
		top.record.Evidence, err = c.keep(a)
	}
	return a, err
}

// show runs assay with a state's command.
func (c *Campaign) show(ctx context.Context, s *state) (answer, error) {
	w, args := c.workspace.under(s.command.Variant), s.command.selection()
	if s.command.Variant.affected() {
		dir := filepath.Join(c.scratch, "revision")
		if err := s.revision.Write(dir); err != nil {
			return answer{}, err
		}
		if err := w.commit(ctx, dir); err != nil {
			return answer{}, err
		}
	}
	if s.command.Committed {
		if err := w.commit(ctx, w.dir); err != nil {
			return answer{}, err
		}
	}
	if s.command.Variant == AffectedEmpty {
		store := filepath.Join(c.scratch, "empty")
		if err := os.RemoveAll(store); err != nil {
			return answer{}, err
		}
		w.env = append(slices.Clip(w.env), "ASSAY_CACHE_DIR="+store)
	}
	if s.truth.runaway {
		// Each test that hangs would cost a whole timeout. Cached ones are still listed.
		args = append(args, "--fail-fast")
	}
	a, err := w.ask(ctx, c.options.Assay, args...)
	if err != nil {
		return a, err
	}
	// Below the namespaces level, assay's tests can write to the workspace too.
	return a, c.restore()
}

// goCacheIsSound reports whether go test may reuse its own passes, which spares
// linking the packages that an edit does not reach. Its cache knows all the code
// in a binary, but not what start-up code or a child process reads.
func goCacheIsSound(unedited, now tree.Tree) bool {
	sources := slices.Concat(edit.Sources(unedited), edit.Sources(now))
	return !slices.ContainsFunc(slices.Concat(unedited.Files(), now.Files()), func(name string) bool {
		if slices.Contains(sources, name) {
			return strings.Contains(now.Text(name), `"os/exec"`)
		}
		return unedited.Has(name) != now.Has(name) || unedited.Text(name) != now.Text(name)
	})
}
