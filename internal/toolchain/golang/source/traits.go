package source

import (
	"go/token"
	"path"
	"slices"
	"strings"
)

// Traits are the ways in which code can see past its own tokens. Each calls for
// a wider key.
type Traits uint16

// The traits.
const (
	// SeesLines: it can learn the file and line of its callers.
	SeesLines Traits = 1 << iota
	// SeesFunctions: it can learn the name and place of any function value.
	SeesFunctions
	// SeesTimes: it can learn a file's modification time.
	SeesTimes
	// CountsAllocations: it depends on inlining or escape analysis.
	CountsAllocations
	// SeesPath: it reads PATH.
	SeesPath
	// Reflects: it uses reflect or unsafe.
	Reflects
	// ReadsMemory: it reads the allocator's statistics, as libraries do for metrics.
	ReadsMemory
	// SetsLogFlags: it can make the process's default loggers print lines.
	SetsLogFlags
	// SeesSource: it may read Go files as data.
	SeesSource
	// Reorders: probes can change the order in which packages start.
	Reorders
	// StartsPrograms: it can start another program.
	StartsPrograms
	// PanicsWithLine: it calls library code whose panic names the caller's line.
	PanicsWithLine
	// Recovers: it can read the value of a panic.
	Recovers
	// ListsFolders: it can come upon files that it does not name.
	ListsFolders

	// SeesAllocations are the traits of code whose result inlining can change.
	SeesAllocations = CountsAllocations | ReadsMemory
	// Outward are the traits that an outside package passes to those who name it.
	Outward = SeesLines | SeesFunctions | SeesTimes | CountsAllocations | SetsLogFlags
	// Linked are the traits that an outside package passes to every binary that links
	// it. They matter only where nothing observes the binary's reads.
	Linked = SeesSource | StartsPrograms
)

// standardTraits is keyed by import path, or by import path and name.
var standardTraits = func() map[string]Traits {
	table := map[string]Traits{}
	for traits, names := range map[Traits]string{
		SeesLines: `runtime.Caller runtime.Callers runtime.Stack runtime.GoroutineProfile runtime.MemProfile
			runtime.BlockProfile runtime.MutexProfile runtime/debug.Stack runtime/debug.PrintStack
			runtime/debug.SetCrashOutput runtime/pprof runtime/trace net/http/pprof
			log.New log.Lshortfile log.Llongfile log/slog.Source log/slog.Record
			testing.Main testing.MainStart testing.RunTests testing.RunExamples`,
		SeesLines | SeesFunctions: `runtime.FuncForPC runtime.CallersFrames`,
		SeesTimes: `net/http.ServeFile net/http.ServeFileFS net/http.FileServer net/http.FileServerFS
			net/http.NewFileTransport net/http.NewFileTransportFS archive/tar.FileInfoHeader
			archive/zip.FileInfoHeader io/fs.FormatFileInfo syscall.Stat_t`,
		CountsAllocations: `testing.AllocsPerRun testing.Benchmark`,
		ReadsMemory:       `runtime.ReadMemStats runtime/metrics.Read`,
		SeesSource:        `go/parser go/build go/importer`,
		SeesPath:          `os.Environ`,
		SeesPath | StartsPrograms: `os/exec os.StartProcess syscall.Exec syscall.ForkExec syscall.StartProcess
			net/http/cgi go/build go/importer golang.org/x/sys/unix.Exec`,
		ListsFolders:   `path/filepath.Glob path/filepath.Walk path/filepath.WalkDir os.ReadDir os.DirFS os.OpenRoot io/ioutil.ReadDir`,
		PanicsWithLine: `flag.Set`,
		Reflects:       `reflect unsafe`,
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] |= traits
		}
	}
	return table
}()

// memberTraits is keyed by the name of a field or method, whatever its type.
var memberTraits = map[string]Traits{
	"AddSource": SeesLines | SetsLogFlags, "SetFlags": SeesLines | SetsLogFlags,
	"ModTime": SeesTimes, "Mtim": SeesTimes, "Mtimespec": SeesTimes, "Ctim": SeesTimes, "AddFS": SeesTimes,
	"Readdir": ListsFolders, "Readdirnames": ListsFolders,
	"Handle": PanicsWithLine, "HandleFunc": PanicsWithLine, // on an http.ServeMux
}

// reporters look at the stack only to word a failure, or to list a skipped
// assertion's place. Naming them widens nothing, or every key would be wide.
var reporters = []string{
	"github.com/stretchr/testify", "github.com/go-openapi/testify", "github.com/google/go-cmp", "gotest.tools",
	"github.com/frankban/quicktest", "github.com/go-quicktest/qt", "github.com/matryer/is",
	"github.com/onsi/gomega", "github.com/alecthomas/assert", "github.com/shoenig/test",
	"github.com/golang/mock", "go.uber.org/mock", "github.com/davecgh/go-spew",
}

// IsReporter reports whether an outside package is a known assertion library.
func IsReporter(importPath string) bool {
	return slices.ContainsFunc(reporters, func(root string) bool {
		return importPath == root || strings.HasPrefix(importPath, root+"/")
	})
}

// traitsOf gives the traits of one mention of a package that is not read node
// by node.
func traitsOf(importPath, name string, outside map[string]Traits) Traits {
	traits := standardTraits[importPath] | standardTraits[importPath+"."+name] | outside[importPath]&Outward
	if name == "CallerInfo" && IsReporter(importPath) {
		traits |= SeesLines
	}
	return traits
}

// ownTraits gives the traits that need no import to be resolved.
func (m *mentions) ownTraits() Traits {
	traits := m.hinted
	for _, name := range m.selectors {
		if !has(m.tame, name) {
			traits |= memberTraits[name]
		}
	}
	// Assertion libraries have such names as PanicsWithError and PanicMatches.
	aboutPanics := func(name string) bool { return strings.Contains(name, "Panic") }
	if has(m.names, "recover") || slices.ContainsFunc(m.names, aboutPanics) || slices.ContainsFunc(m.selectors, aboutPanics) {
		traits |= Recovers
	}
	if has(m.names, "AddSource") { // as a key in slog.HandlerOptions
		traits |= memberTraits["AddSource"]
	}
	if has(m.words, "PATH") {
		traits |= SeesPath
	}
	return traits
}

// inliningTraits marks the user's code that can ask whether a call was inlined. A frame's
// Func and Entry tell, and a probe can keep a function from being inlined.
func (m *mentions) inliningTraits() Traits {
	hasFrames := slices.ContainsFunc(m.qualified, func(name string) bool {
		return name == "runtime.Frame" || name == "runtime.CallersFrames" || name == "runtime.FuncForPC"
	})
	if hasFrames && (has(m.selectors, "Func") || has(m.selectors, "Entry")) {
		return CountsAllocations
	}
	return 0
}

// MayHaveTraits is a quick test of an outside package's file: if it is false,
// the file adds nothing to OutwardTraits.
func MayHaveTraits(src []byte) bool {
	return slices.ContainsFunc(traitClues, func(clue string) bool { return strings.Contains(string(src), clue) })
}

var traitClues = func() []string {
	clues := []string{`.go"`, ".go`"}
	for name, traits := range standardTraits {
		if member := strings.TrimPrefix(path.Ext(name), "."); traits&(Outward|Linked) == 0 {
			continue
		} else if member != "" && member != "New" {
			clues = append(clues, member)
		} else {
			clues = append(clues, `"`+strings.TrimSuffix(name, ".New")+`"`)
		}
	}
	for name, traits := range memberTraits {
		if traits&Outward != 0 {
			clues = append(clues, name)
		}
	}
	return clues
}()

// OutwardTraits gives what a file of an outside package does by itself that
// matters to the package's users. names maps import paths to package names.
func (f *File) OutwardTraits(names map[string]string) Traits {
	imports := resolveImports(f, names)
	var traits Traits
	add := func(m *mentions) {
		traits |= m.ownTraits()
		for _, q := range m.qualified {
			qualifier, name, _ := strings.Cut(q, ".")
			if !has(m.tame, q) {
				traits |= traitsOf(imports.byName[qualifier], name, nil)
			}
		}
		for _, dot := range imports.dots {
			for _, name := range m.names {
				traits |= traitsOf(dot, name, nil)
			}
		}
	}
	for _, fn := range f.Funcs {
		add(&fn.whole.mentions)
	}
	for _, d := range f.decls {
		if d.kind != token.TYPE {
			add(&d.mentions)
		}
	}
	return traits & (Outward | Linked)
}
