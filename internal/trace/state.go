package trace

import (
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// Source is code whose functions and declarations can be in a trace.
type Source interface {
	// Snapshot covers all that the digests of Code are drawn from.
	Snapshot() cas.Digest
	// Code returns the present digest of a function or a declaration.
	Code(name string) cas.Digest
	// Describe words such a name. A lower weight is more telling.
	Describe(name string) (text string, weight int)
}

// Opaque is a Source that is known by one digest. The zero Opaque is that of an
// action whose trace has only paths.
type Opaque cas.Digest

// Snapshot implements Source.
func (o Opaque) Snapshot() cas.Digest { return cas.Digest(o) }

// Code implements Source.
func (Opaque) Code(string) cas.Digest { return cas.Digest{} }

// Describe implements Source.
func (Opaque) Describe(name string) (string, int) { return name, 0 }

// Facts gives the digests of the names that stand for servers. One that it lacks is zero.
type Facts map[string]func() cas.Digest

// State gives the digest that each name in an action's traces has now.
type State struct {
	Source
	View  *View
	Env   *environ.Environment
	Facts Facts
}

// Path implements actions.State.
func (s State) Path(name string) cas.Digest { return s.file(name).Digest }

// Seal implements actions.Sealer.
func (s State) Seal(name string) string { return s.Env.Secrets.Seal(name) }

// Unseal implements actions.Sealer.
func (s State) Unseal(name string) (string, bool) { return s.Env.Secrets.Unseal(name) }

// Input returns a name with its present digest.
func (s State) Input(name string) actions.Input {
	return actions.Input{Name: name, Digest: s.Path(name)}
}

func (s State) file(name string) graph.File {
	switch name {
	case AllSource:
		return graph.File{Digest: s.Snapshot()}
	case Checkout:
		return graph.File{Digest: cas.Join(s.View.Root)}
	case Data:
		return s.View.data()
	case Tree:
		return s.View.tree()
	case Git:
		return s.View.git()
	case Names:
		return s.View.names()
	case Staged:
		return s.View.index()
	}
	if path, ok := strings.CutPrefix(name, above); ok {
		return s.View.above(path)
	}
	if soname, ok := strings.CutPrefix(name, library); ok {
		return s.View.library(soname)
	}
	if name == Database || name == Platform || name == WorkerDatabase || name == Hosts || strings.HasPrefix(name, Service) || strings.HasPrefix(name, Fake) {
		if fact := s.Facts[name]; fact != nil {
			return graph.File{Digest: fact()}
		}
		return graph.File{}
	}
	if dir, ok := strings.CutPrefix(name, listing); ok {
		return graph.File{Digest: s.View.listing(dir)}
	}
	if variable, ok := strings.CutPrefix(name, Variable); ok {
		value, set := s.Env.Values[variable]
		return graph.File{Digest: cas.Join(value, strconv.FormatBool(set))}
	}
	if text, ok := strings.CutPrefix(name, expiry); ok {
		if moment, _ := strconv.ParseInt(text, 10, 64); time.Now().UnixNano() >= moment {
			return graph.File{}
		}
		return graph.File{Digest: cas.Digest{1}}
	}
	return s.View.File(name)
}

// Prime reads, before a process starts, the names that stand for many files. A file
// that then goes leaves no change time, so only a comparison can show it.
func (s State) Prime(level sandbox.Level, outputFolders ...string) {
	if level == sandbox.None {
		_, _, _, _ = s.View.data(), s.View.tree(), s.View.git(), s.View.names()
	}
	for _, dir := range outputFolders {
		s.Path(s.View.listingName(dir))
	}
}

// Difference is why a result does not hold.
type Difference struct {
	// Reason words it whole, and Causes each input that has a part in it.
	Reason string
	Causes []string
}

// Changed is the difference of some inputs, by their names.
func Changed(names []string) (d Difference) {
	for _, name := range names {
		d = Difference{event.Some(names) + " changed", append(d.Causes, name+" changed")}
	}
	return d
}

// Difference returns the most telling one between a trace and the present. It is zero if there is none.
func (s State) Difference(trace actions.Trace) Difference {
	if names := changedCode(s.Source, trace); names != nil {
		return Changed(names)
	}
	for _, input := range trace.Paths {
		if now := s.Path(input.Name); now != input.Digest {
			why := s.Env.Secrets.Redact(DescribeChange(input.Name, input.Digest, now))
			return Difference{why, []string{why}}
		}
	}
	return Difference{}
}

// Changes words that difference, or is "".
func (s State) Changes(trace actions.Trace) string { return s.Difference(trace).Reason }
