package differential

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/assay-build/assay/internal/differential/edit"
	"github.com/assay-build/assay/internal/differential/tree"
)

// Variant is a way to call `assay test`.
type Variant string

// The variants.
const (
	Plain         Variant = "plain"
	AffectedWarm  Variant = "affected-warm"
	AffectedEmpty Variant = "affected-empty"
	SandboxOff    Variant = "sandbox-off"
	Race          Variant = "race"
)

// Variants lists every variant.
func Variants() []Variant { return []Variant{Plain, AffectedWarm, AffectedEmpty, SandboxOff, Race} }

// shares are small for the variants that cost most.
var shares = map[Variant]int{Plain: 7, AffectedWarm: 5, AffectedEmpty: 2, SandboxOff: 3, Race: 1}

// favoured has the kind of edit that a variant is most likely to get wrong.
var favoured = map[Variant]edit.Kind{AffectedWarm: edit.MoveUnmended, AffectedEmpty: edit.MoveUnmended, Race: edit.Race}

func (v Variant) affected() bool { return v == AffectedWarm || v == AffectedEmpty }

// results returns the variant whose cached results v can reuse.
func (v Variant) results() Variant {
	if v.affected() {
		return Plain
	}
	return v
}

// Command says how a tree is put on disk and shown to assay.
type Command struct {
	Variant Variant   `json:"variant"`
	Save    tree.Save `json:"save"`
	// Pattern selects every package. If it is empty, assay gets no target.
	Pattern string `json:"pattern,omitempty"`
	// Committed says that git has the changes since the revision. Otherwise they
	// are only in the working tree.
	Committed bool `json:"committed,omitempty"`
}

func drawCommand(random *rand.Rand, variants []Variant, patterns []string) Command {
	var lots []Variant
	for _, v := range variants {
		lots = append(lots, slices.Repeat([]Variant{v}, shares[v])...)
	}
	c := Command{
		Variant: lots[random.IntN(len(lots))],
		Save:    []tree.Save{tree.InPlace, tree.ByRename}[random.IntN(2)],
		Pattern: patterns[random.IntN(len(patterns))],
	}
	c.Committed = c.Variant.affected() && random.IntN(2) == 0
	return c
}

// selection returns the arguments that choose assay's tests.
func (c Command) selection() []string {
	var args []string
	if c.Pattern != "" {
		args = append(args, c.Pattern)
	}
	if c.Committed {
		return append(args, "--affected=HEAD~1")
	} else if c.Variant.affected() {
		return append(args, "--affected=HEAD")
	}
	return args
}

// under returns the workspace with the flags of a variant.
func (w workspace) under(v Variant) *workspace {
	switch v {
	case Race:
		w.flags = append(slices.Clip(w.flags), "-race")
	case SandboxOff:
		w.assayFlags = []string{"--sandbox=off"}
	}
	return &w
}

// commit adds a commit of what dir holds to the workspace's repository, and
// changes no file of the workspace.
func (w *workspace) commit(ctx context.Context, dir string) error {
	// The reset makes the index describe the workspace's files, as a user's does.
	const script = `git --work-tree="$0" add --all --force &&
		git -c user.name=differential -c user.email=differential@example.com -c maintenance.auto=false commit --quiet --allow-empty -m step &&
		git reset`
	if _, err := w.output(ctx, "sh", "-c", script, dir); err != nil {
		return fmt.Errorf("commit for --affected: %w", err)
	}
	return nil
}
