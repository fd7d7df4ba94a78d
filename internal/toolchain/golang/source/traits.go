package source

import (
	"bytes"
	"go/token"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/toolchain/golang/methods"
)

// Traits are the ways in which code can see past its own tokens. Each calls for
// a wider key.
type Traits uint32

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
	// OpensFiles: it can look at a file.
	OpensFiles
	// ChangesFiles: it can make, move or remove a file, or read a link. Package os logs none of these.
	ChangesFiles
	// CallsKernel: it can read a file or start a program without package os.
	CallsKernel
	// StatsItself: it can learn a file's times without package os.
	StatsItself
	// SeesStatusTimes: it names a time in the kernel's own status of a file.
	SeesStatusTimes
	// TakesStatus: that status may be one that the user's code fetched.
	TakesStatus
	// ListsMethods: it can reach a method by reflection.
	ListsMethods
	// OpensRoot: it can use an os.Root, whose paths are logged as if the working folder never changed.
	OpensRoot

	// SeesAllocations are the traits of code whose result inlining can change.
	SeesAllocations = CountsAllocations | ReadsMemory
	// Outward are the traits that an outside package passes to those who name it.
	Outward = SeesLines | SeesFunctions | SeesTimes | CountsAllocations | SetsLogFlags | OpensFiles | StatsItself | SeesStatusTimes | TakesStatus
	// Linked are the traits that an outside package passes to every binary that links it.
	Linked = SeesSource | StartsPrograms | OpensFiles | ChangesFiles | CallsKernel | ListsMethods | OpensRoot

	statusTimes = SeesTimes | SeesStatusTimes | TakesStatus
	// byText are the traits that an outside file gets from its text alone, as too many files have them to parse.
	byText = OpensFiles | ChangesFiles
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
		OpensFiles: `os.Open os.OpenFile os.OpenInRoot os.ReadFile os.Stat os.Lstat os.Create os.CreateTemp os.WriteFile os.MkdirAll
			io/ioutil.ReadFile io/ioutil.WriteFile io/ioutil.TempFile path/filepath.EvalSymlinks
			net/http.Dir net/http.ServeFile net/http.ListenAndServeTLS net/http.ServeTLS crypto/tls.LoadX509KeyPair archive/zip.OpenReader
			debug/buildinfo debug/elf debug/macho debug/pe`,
		ChangesFiles: `os.Remove os.RemoveAll os.Rename os.Link os.Symlink os.Readlink os.Mkdir os.MkdirTemp os.Chmod os.Chown
			os.Lchown os.Chtimes os.Truncate os.OpenRoot os.OpenInRoot os.CopyFS io/fs.ReadLink io/ioutil.TempDir ` + systemCalls(`Access Faccessat Faccessat2
			Readlink Readlinkat Statfs InotifyAddWatch Unlink Unlinkat Rename Renameat Renameat2 Link Linkat Symlink Symlinkat
			Mkdir Mkdirat Mkfifo Mknod Rmdir Chmod Fchmodat Chown Lchown Fchownat Truncate Utimes UtimesNano UtimesNanoAt`),
		CallsKernel: `plugin github.com/ebitengine/purego ` + systemCalls(`Open Openat Openat2 Creat Stat Lstat Fstatat Statx
			Exec ForkExec StartProcess Getxattr Lgetxattr Listxattr Llistxattr Clonefile Clonefileat Mount Chroot`),
		OpensRoot:   `os.OpenRoot`,
		StatsItself: systemCalls(`Stat Lstat Fstat Fstatat Statx`),
	} {
		if traits&(ChangesFiles|CallsKernel|StartsPrograms|ListsFolders|SeesSource) != 0 {
			traits |= OpensFiles
		}
		for name := range strings.FieldsSeq(names) {
			table[name] |= traits
		}
	}
	return table
}()

// systemCalls spells some names as both of the packages that have them do.
func systemCalls(names string) (spelled string) {
	for name := range strings.FieldsSeq(names) {
		spelled += " syscall." + name + " golang.org/x/sys/unix." + name
	}
	return spelled
}

// pathlessCalls are the system calls that libraries most often make by number. None takes a path.
var pathlessCalls = strings.Fields(`SYS_IOCTL SYS_FCNTL SYS_FCNTL64 SYS_FLOCK SYS_MMAP SYS_MUNMAP SYS_MADVISE SYS_MSYNC SYS_PRCTL SYS_GETRANDOM`)

// StandardTraits gives those that a binary has by linking a package of the standard library.
func StandardTraits(importPath string) Traits {
	if importPath == "text/template" || importPath == "net/rpc" || importPath == "plugin" {
		return ListsMethods
	}
	return 0
}

// memberTraits is keyed by the name of a field or method, whatever its type.
var memberTraits = map[string]Traits{
	"AddSource": SeesLines | SetsLogFlags, "SetFlags": SeesLines | SetsLogFlags,
	"ModTime": SeesTimes, "AddFS": SeesTimes | ChangesFiles,
	"Readdir": ListsFolders, "Readdirnames": ListsFolders,
	"Mtim": statusTimes, "Mtimespec": statusTimes, "Ctim": statusTimes,
	"ReadLink": ChangesFiles, "Chdir": OpensFiles,
	"ParseFiles": OpensFiles, "ParseGlob": OpensFiles, "ListenAndServeTLS": OpensFiles, "ServeTLS": OpensFiles,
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
	traits := outside[importPath] & Outward
	// Of an assertion library, only the functions that are named for it look at files.
	aboutFiles := func(word string) bool { return strings.Contains(strings.ToLower(importPath+" "+name), word) }
	if traits != 0 && IsReporter(importPath) && !slices.ContainsFunc([]string{"file", "dir", "golden", "/fs", "exec", "cmd"}, aboutFiles) {
		traits &^= OpensFiles
	}
	if name == "CallerInfo" && IsReporter(importPath) {
		traits |= SeesLines
	}
	return traits | standardTraits[importPath] | standardTraits[importPath+"."+name]
}

// ownTraits gives the traits that need no import to be resolved.
func (m *mentions) ownTraits() Traits {
	traits := m.hinted
	for _, name := range m.selectors {
		if !has(m.tame, name) {
			traits |= memberTraits[name]
		}
		if strings.HasSuffix(name, "FileExists") || strings.HasSuffix(name, "DirExists") { // on a suite
			traits |= OpensFiles
		}
	}
	if m.callsByNumber() {
		traits |= CallsKernel | StatsItself | OpensFiles
	}
	// Assertion libraries have such names as PanicsWithError and PanicMatches.
	aboutPanics := func(name string) bool { return strings.Contains(name, "Panic") }
	if has(m.names, "recover") || slices.ContainsFunc(m.names, aboutPanics) || slices.ContainsFunc(m.selectors, aboutPanics) {
		traits |= Recovers
	}
	if has(m.names, "AddSource") { // as a key in slog.HandlerOptions
		traits |= memberTraits["AddSource"]
	}
	if has(m.words, "ZONEINFO") {
		traits |= CallsKernel | OpensFiles
	}
	if has(m.words, "PATH") {
		traits |= SeesPath
	}
	return traits
}

// callsByNumber reports whether the code makes a raw system call that may take a path.
func (m *mentions) callsByNumber() bool {
	var raw, pathless, other bool
	for _, name := range m.selectors {
		known := slices.Contains(pathlessCalls, name)
		raw = raw || strings.HasPrefix(strings.TrimPrefix(name, "Raw"), "Syscall") && name != "SyscallError" && name != "SyscallConn" && name != "Syscall" ||
			name == "Syscall" && (has(m.names, "syscall") || has(m.names, "unix"))
		pathless, other = pathless || known, other || !known && strings.HasPrefix(name, "SYS_")
	}
	return raw && (other || !pathless)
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

// TextTraits gives the traits that an outside package's file has by its text alone. If
// worthParsing is false, the file adds nothing to them through OutwardTraits.
func TextTraits(src []byte) (traits Traits, worthParsing bool) {
	if methods.Lists(src) {
		traits = ListsMethods
	}
	for _, c := range clues() {
		// An import is looked for first, as most files lack it.
		if (traits|c.traits != traits || !worthParsing) && bytes.Contains(src, c.imported) && slices.ContainsFunc(c.names, func(name []byte) bool { return bytes.Contains(src, name) }) {
			traits, worthParsing = traits|c.traits&byText, worthParsing || c.traits&^byText != 0
		}
	}
	return traits, worthParsing
}

// clue is the text that a file must hold to have some traits: an import, and one of some names.
type clue struct {
	traits   Traits
	imported []byte
	names    [][]byte
}

var clues = sync.OnceValue(func() (all []clue) {
	add := func(traits Traits, imported, name string) {
		i := slices.IndexFunc(all, func(c clue) bool { return c.traits == traits&(Outward|Linked) && string(c.imported) == imported })
		if i < 0 && traits&(Outward|Linked) != 0 {
			all = append(all, clue{traits & (Outward | Linked), []byte(imported), [][]byte{[]byte(name)}})
		} else if i >= 0 {
			all[i].names = append(all[i].names, []byte(name))
		}
	}
	for name, traits := range standardTraits {
		member := path.Ext(path.Base(name))
		add(traits, `"`+strings.TrimSuffix(name, member)+`"`, strings.TrimPrefix(member, "."))
	}
	for name, traits := range memberTraits {
		add(traits, "", name)
	}
	add(SeesSource, "", `.go"`)
	add(SeesSource, "", ".go`")
	add(CallsKernel, "", "Syscall")
	return all
})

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
		before := traits
		if add(&fn.whole.mentions); has(fn.whole.selectors, "Sys") && !has(fn.outwards.selectors, "Stat_t") {
			traits = traits&^TakesStatus | before // It fetches the status itself.
		}
	}
	for _, d := range f.decls {
		if d.kind != token.TYPE {
			add(&d.mentions)
		}
	}
	return traits & (Outward | Linked)
}
