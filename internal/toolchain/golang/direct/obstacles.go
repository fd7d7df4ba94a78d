package direct

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// releases are those whose tools and runtime the tests cover. To add one, read its changes
// to gc, ld, vet and cover in cmd/go/internal/work, to cmd/go/internal/load/test.go, and to
// the linker's and the runtime's handling of inittasks.
var releases = []gocmd.Release{"go1.26", "go1.27"}

var (
	// strangeFlags change what the go command tells its tools in ways that are not copied here.
	strangeFlags = strings.Fields(`gcflags asmflags ldflags msan asan pgo buildvcs coverpkg`)
	// idleValues leave such a flag without effect.
	idleValues = strings.Fields(`false off auto`)
	// idleFlags are not among gocmd.FlagSpecs, and change no binary.
	idleFlags = strings.Fields(`modcacherw v`)
	// strangeVariables are read by the tools themselves.
	strangeVariables = strings.Fields(`GOCOMPILEDEBUG GOSSAFUNC GOCLOBBERDEADHASH GO_EXTLINK_ENABLED GO_LDSO`)
)

// moduleObstacle says what in a module's settings calls for the go command, or is "".
func moduleObstacle(m *listing.Module) string {
	settings := m.Env.Settings
	switch {
	case !slices.Contains(releases, m.Env.Release()):
		return "the toolchain is " + settings["GOVERSION"]
	case settings["GOOS"] != "linux" || runtime.GOOS != "linux" || settings["GOARCH"] != runtime.GOARCH || prlimitCalls[runtime.GOARCH] == 0:
		return "the target is " + settings["GOOS"] + "/" + settings["GOARCH"]
	case settings["GOEXPERIMENT"] != "":
		return "GOEXPERIMENT is set"
	case settings["GOFIPS140"] != "off":
		return "GOFIPS140 is set"
	}
	for _, name := range strangeVariables {
		if os.Getenv(name) != "" {
			return name + " is set"
		}
	}
	for _, name := range strangeFlags {
		if value, given := m.Options.Values[name]; given && !slices.Contains(idleValues, value) {
			return "-" + name + " is given"
		}
	}
	for _, word := range gocmd.SplitQuoted(settings["GOFLAGS"]) {
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !slices.Contains(idleFlags, name) && !slices.ContainsFunc(gocmd.FlagSpecs, func(spec gocmd.FlagSpec) bool { return spec.Name == name }) {
			return "GOFLAGS has -" + name
		}
	}
	return ""
}

// folderObstacle is "" unless a folder's name has a separator of the compiler's -trimpath.
func folderObstacle(dir string) string {
	if strings.Contains(dir, ";") || strings.Contains(dir, "=>") {
		return "the compiler cannot be told the name of the folder " + dir
	}
	return ""
}

// obstacle says what in a package or its imports calls for the go command, or is "".
func obstacle(job Job) string {
	m, root := job.Module, job.Root
	switch {
	case len(root.Exposed) > 0:
		return "outside code imports " + root.Exposed[0]
	case job.DefaultProfile() != (cas.Digest{}):
		return "it has a " + gocmd.ProfileName
	case len(root.TestFiles) == 0 && m.Options.Cover:
		return "its coverage is wanted, and it has no tests"
	case root.Cgo != nil && !job.Program && len(root.TestFiles) > 0:
		return "it links C code, so its check must link too"
	}
	mains := 0
	for _, i := range root.Linked {
		u := &m.Listing.Units[i]
		if u.Origin != listing.Local {
			continue
		} else if len(u.CgoFiles)+len(u.OtherFiles) > 0 {
			return u.Path + " has C code or assembly"
		} else if why := folderObstacle(u.Dir); why != "" {
			return why
		}
		files, err := m.Files(i) // The compiler words other syntax errors, and link refuses what is left.
		if err != nil && strings.Contains(err.Error(), "_test.go:") {
			return "the go command words a syntax error in a test file"
		}
		for _, file := range files {
			if len(file.Linknames) > 0 {
				return u.Path + " has a go:linkname"
			}
			for _, entry := range file.Entries {
				if entry.Kind == source.MainKind {
					mains++
				}
				if entry.Doubtful || mains > 1 {
					return "the go command may refuse " + entry.Name
				}
			}
		}
	}
	return ""
}

// outsideObstacle says which of a job's outside imports calls for the go command, or is "".
func (s *session) outsideObstacle(job Job) string {
	for _, path := range s.importedBy(job) {
		switch p := s.outside.Packages[path]; {
		case p.Archive == "":
			return path + " does not build"
		case p.Plugins:
			return "it links package plugin"
		case !p.Standard && strings.Contains(path+"/", "/internal/"):
			return "it imports another module's " + path // Only such an importer could be given vet's facts.
		}
	}
	return ""
}
