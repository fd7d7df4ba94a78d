package plan

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/selection"
)

// quarantine says whether some rules quarantine a whole test, and which of its first-level subtests they
// do. Any other setting of a rule that names a subtest holds for all of its test. This one would hide too much.
func (p *Plan) quarantine(applying selection.Applying, rules config.Settings) (whole bool, subtests []string) {
	for i, rule := range p.selector.Rules {
		if rule.Quarantine == nil || !applying.Has(i) {
			continue
		}
		switch part := p.selector.Matches[i].Part; {
		case part.IsWhole():
			whole, subtests = *rule.Quarantine, nil
		case !*rule.Quarantine:
			whole, subtests = false, nil
		case rules.SubtestsApart && part.Args == nil && !strings.Contains(strings.Join(part.Subtests, ""), "/"):
			for _, name := range part.Subtests {
				subtests = append(subtests, FirstLevel(name))
			}
		default:
			d := event.Warnf(event.RuleUnused, "this rule quarantines nothing: only a whole test, or a first-level subtest that runs apart, can be").At(config.Name, rule.Line)
			p.Notices = append(p.Notices, d.WithHelp(`match the whole test, or add process = "subtest"`))
		}
	}
	return whole, subtests
}

// Quarantined reports whether the task's failure cannot fail the run.
func (t *Task) Quarantined() bool {
	return t.Rules.Quarantine || t.Piece != nil && slices.Contains(t.quarantined, t.Piece.Only)
}
