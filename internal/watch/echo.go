package watch

import (
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/series"
)

// mostEchoes is how many rounds in a row may follow changes of unknown author.
const mostEchoes = 5

// change is a path's state after a round. The zero change is a user's save.
type change struct {
	author series.Author
	digest cas.Digest
	// unread says that no test was known to read the path.
	unread bool
}

// echoes keeps tests that write files from starting rounds without end. An echo
// is a round for changes of which none is surely the user's.
type echoes struct {
	// count is that of the echoes in a row, and digests holds what they began with.
	count   int
	digests map[string]cas.Digest
}

// follow reports whether changes call for a round. The first echo always runs,
// since other tests may read what one wrote.
func (e *echoes) follow(changes map[string]change) bool {
	news := e.count == 0
	for path, c := range changes {
		before, known := e.digests[path]
		switch {
		case c.author == series.User:
			*e = echoes{}
			return true
		case c.author == series.Tests, known && before == c.digest:
		case e.count >= mostEchoes && (known || c.unread): // The last answer said so.
		default:
			news = true
		}
	}
	if !news {
		return false
	}
	if e.count++; e.digests == nil {
		e.digests = map[string]cas.Digest{}
	}
	for path, c := range changes {
		e.digests[path] = c.digest
	}
	return true
}

// notices warns, in a round that may have no successor, that it may not.
func (e *echoes) notices(changed []string) []event.Diagnostic {
	if e.count < mostEchoes || len(changed) == 0 {
		return nil
	}
	return []event.Diagnostic{
		event.Warnf(event.WatchBroken, "%s keeps changing while tests run outside the sandbox, so a change to it during this run starts no other", changed[0]).
			WithHelp("if you saved it meanwhile, save it again; if a test writes it, have it write to a temporary folder"),
	}
}
