package report

import (
	"time"

	"github.com/assay-build/assay/internal/event"
)

// Answer ends live output and prints what a save led to. s.Watch must be set.
func (t *Text) Answer(s event.Summary, elapsed time.Duration) {
	t.print(func(p *page) {
		s.Diagnostics = t.end(s.Diagnostics)
		saved := some(p.LocalizePaths(s.Watch.Changed), 3)
		switch s.Watch.Event {
		case event.NothingToRerun:
			p.unmoved(s, "nothing to rerun", saved, elapsed)
		case event.ErrorsFixed:
			p.unmoved(s, "errors fixed", saved, elapsed)
		default:
			if saved != "" {
				p.gap()
				p.line(p.paint(dim, "── "), p.paint(bold, saved), p.paint(dim, " changed"))
			}
			if s.Watch.Event == event.Broke && s.Counts.Executed == 0 {
				p.diagnostics(s.Diagnostics, true)
				p.stillFailing(s)
			} else {
				p.summary(s, elapsed)
			}
		}
	})
}

// unmoved answers a save that no test had to run for.
func (p *page) unmoved(s event.Summary, answer, saved string, elapsed time.Duration) {
	p.line(p.paint(dim, "── "), p.paint(bold, saved), p.paint(dim, " changed: "), p.paint(green, answer), p.paint(dim, " ("+millis(elapsed.Milliseconds())+")"))
	p.stillFailing(s)
}

func (p *page) stillFailing(s event.Summary) {
	const shown = 10
	failed := withStatus(s.Tests, event.Failed)
	for _, test := range failed[:min(len(failed), shown)] {
		p.line(p.badge(event.Failed), " ", cleanLine(test.ID), "  ", p.paint(dim, "still fails"))
	}
	if len(failed) > shown {
		p.line(indent, p.paint(dim, "and "+Plural(len(failed)-shown, "other test")))
	}
}

// Abandon ends live output for a run that will have no answer.
func (t *Text) Abandon() { t.print(func(*page) { t.end(nil) }) }

// LocalizePaths returns a copy of paths with each relative to Dir.
func (o Options) LocalizePaths(paths []string) []string { return texts(paths, o.path) }
