package python

import (
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// module is one import of a file with probes.
type module struct {
	File, Outline string
	// Start is the place of its first function in the table of hits.
	Start int
}

// places is a set of places in the table of hits.
type places struct{ big.Int }

func (p *places) UnmarshalJSON(text []byte) error {
	return p.UnmarshalText([]byte("0x" + strings.Trim(string(text), `"`)))
}

// seesLines matches source whose verdict can depend on a line's number, which no digest covers.
var seesLines = adapter.Pattern(`lineno\b|\bco_(lines|positions|lnotab)|\b(f|tb)_(lasti|code\.co_co)|\.py:\d|\bline \d+, in`)

// longestData bounds the files that are searched for holdsLines. A longer one is taken to match.
const longestData = 64 << 20

// holdsLines matches other files that can be compared with one, such as a snapshot of a log.
var holdsLines = adapter.Pattern(`\.py(:|\\?", line )\d`)

// Trace implements toolchain.Functions. A module stays keyed as a file unless the driver's
// imports were its only reads: so it does for inspect, exec, a traceback and a child process.
func (s *source) Trace(outcome toolchain.Outcome, e *toolchain.Evidence) {
	var code record
	uses, apart := map[string]record{}, false
	for r := range records(outcome) {
		switch r.Event {
		case "code":
			code = r
		case "uses":
			uses[r.Name] = r
		case "apart":
			apart = r.Apart
		}
	}
	accesses := e.Observation.Accesses
	if code.Event == "" || slices.ContainsFunc(accesses, s.seesLines) {
		return
	}
	imports := map[string]int{}
	for _, m := range code.Modules {
		if o := s.outline(filepath.Clean(m.File), false); o != nil && o.name == m.Outline {
			imports[filepath.Clean(m.File)]++
		}
	}
	for _, r := range e.Results {
		delete(imports, r.File) // The result holds a line of it.
	}
	covered := map[string]bool{}
	e.Observation.Accesses = slices.DeleteFunc(accesses, func(a sandbox.Access) bool {
		covered[a.Path] = imports[a.Path] > 0 && a.Reads == imports[a.Path] && a.Ops == sandbox.Read|sandbox.Stat
		return covered[a.Path]
	})

	// at holds the place of each of the evidence's Code, or -1 for a top level.
	var at []int
	for _, m := range code.Modules {
		path := filepath.Clean(m.File)
		if !covered[path] {
			continue
		}
		o := s.outline(path, false)
		for i, part := range o.parts {
			place := m.Start + i
			if part == topLevel {
				place = -1
			}
			if place < 0 || code.Hits.Bit(place) == 1 {
				name := toolchain.JoinCode(workspace.Name(s.project.Root, path), part)
				at, e.Code = append(at, place), append(e.Code, actions.Input{Name: name, Digest: o.digests[part]})
			}
		}
	}
	e.Apart = apart
	for i := range e.Results {
		r := &e.Results[i]
		use, known := uses[r.Verdict.Name]
		hits := &use.Hits
		if i == 0 {
			hits = &code.Common
		} else if !known && !r.Kept {
			e.Apart = false
		}
		for index, place := range at {
			if place < 0 && i == 0 || place >= 0 && hits.Bit(place) == 1 {
				r.Entered = append(r.Entered, index)
			}
		}
		r.Leaves = use.Leaves
	}
}

func (s *source) seesLines(a sandbox.Access) bool {
	if a.Ops&sandbox.Read == 0 || !workspace.Within(s.project.Root, a.Path) || isInstalled(a.Path) {
		return false
	}
	sees, known := s.lineReaders.Load(a.Path)
	if !known {
		if filepath.Ext(a.Path) == ".py" {
			sees = seesLines().MatchString(adapter.Text(a.Path))
		} else {
			// Reading a pipe would never end.
			info, err := os.Stat(a.Path)
			sees = err == nil && info.Mode().IsRegular() && (info.Size() > longestData || holdsLines().MatchString(adapter.Text(a.Path)))
		}
		s.lineReaders.Store(a.Path, sees)
	}
	return sees.(bool)
}
