package pipeline

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
)

// Besides files, a trace's paths can have these names.
const (
	// sourceName is all that goes into a package's test binary.
	sourceName = "source"
	// checkoutName is the workspace's own path.
	checkoutName = "checkout"
	// dataName is every file of the workspace but Go source, and treeName every file.
	dataName = "data"
	treeName = "tree"
	// gitName is the state of the repository that holds the workspace.
	gitName = "git"
	// databaseName is the server and the template behind a test's database.
	databaseName = "database"
	// servicePrefix comes before the name of a service, and stands for its command.
	servicePrefix = "service "
	// besidePrefix comes before a folder that holds an action's output, and stands for its other names.
	besidePrefix = "listing "
	// variablePrefix comes before a variable's name.
	variablePrefix = "variable "
	// expiryPrefix comes before the Unix time, in nanoseconds, at which a result is too old.
	expiryPrefix = "until "
)

// unexpired is the digest of an expiry until it comes.
var unexpired = cas.Digest{1}

// state answers a lookup for the actions of one package.
type state struct {
	code
	look *look
	env  *environment
}

func (s state) Path(name string) cas.Digest { return s.path(name).Digest }

// Seal implements actions.Sealer.
func (s state) Seal(name string) string { return s.env.secrets.Seal(name) }

// Unseal implements actions.Sealer.
func (s state) Unseal(name string) (string, bool) { return s.env.secrets.Unseal(name) }

func (s state) path(name string) graph.File {
	switch name {
	case sourceName:
		return graph.File{Digest: s.Snapshot()}
	case checkoutName:
		return graph.File{Digest: cas.Join(s.look.root)}
	case dataName:
		return s.look.data()
	case treeName:
		return s.look.tree()
	case gitName:
		return s.look.git()
	case databaseName:
		return graph.File{Digest: s.look.plan.database.identity()}
	case platformName, workerDatabaseName:
		return graph.File{Digest: s.look.plan.platform(name)}
	}
	if service, ok := strings.CutPrefix(name, servicePrefix); ok {
		return graph.File{Digest: cas.Join(s.look.plan.config.Services[service].Run...)}
	}
	if dir, ok := strings.CutPrefix(name, besidePrefix); ok {
		return graph.File{Digest: s.look.beside(dir)}
	}
	if variable, ok := strings.CutPrefix(name, variablePrefix); ok {
		value, set := s.env.values[variable]
		return graph.File{Digest: cas.Join(value, strconv.FormatBool(set))}
	}
	if text, ok := strings.CutPrefix(name, expiryPrefix); ok {
		if expiry, _ := strconv.ParseInt(text, 10, 64); time.Now().UnixNano() >= expiry {
			return graph.File{}
		}
		return graph.File{Digest: unexpired}
	}
	return s.look.File(name)
}

// look is one look at the file system.
type look struct {
	*graph.Files
	plan            *plan
	root            string
	data, tree, git func() graph.File
	// outputs are left out of folders, for the action that makes them.
	outputs []string
}

func (p *plan) newLook() *look {
	l := &look{Files: graph.NewFiles(p.Root, p.memo), plan: p, root: p.Root}
	skipped := p.OwnFolders()
	l.data = sync.OnceValue(func() graph.File { return l.walk(false, skipped) })
	l.tree = sync.OnceValue(func() graph.File { return l.walk(true, skipped) })
	l.git = sync.OnceValue(l.repository)
	return l
}

// walk covers the workspace for a test whose reads nothing observed.
func (l *look) walk(withSource bool, skipped []string) graph.File {
	var (
		all   graph.File
		parts []string
	)
	tops := []string{l.root}
	visit := func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		aspect := graph.Content
		switch {
		case entry.IsDir() && (entry.Name() == ".git" || slices.Contains(skipped, path) || slices.Contains(l.outputs, path)):
			return fs.SkipDir
		case slices.Contains(l.outputs, path):
			return nil
		case entry.IsDir():
			aspect = graph.Status
		case entry.Type()&fs.ModeSymlink != 0:
			// What a link leads to counts too. One to a folder above would take in too much.
			target, err := filepath.EvalSymlinks(path)
			if err == nil && !under(target, l.root) && !slices.ContainsFunc(tops, func(top string) bool { return under(top, target) }) {
				tops = append(tops, target)
			}
		case !withSource && strings.HasSuffix(path, ".go") && !strings.Contains(strings.TrimPrefix(path, l.root), "/testdata/"):
			return nil
		}
		name := l.Name(aspect, path)
		file := l.File(name)
		if parts = append(parts, name, string(file.Digest[:])); file.Since.After(all.Since) {
			all.Since = file.Since
		}
		return nil
	}
	for i := 0; i < len(tops); i++ {
		_ = filepath.WalkDir(tops[i], visit) // A folder that cannot be read shows in its own digest.
	}
	all.Digest = cas.Join(parts...)
	return all
}

// describePath words a name among a trace's paths as a whole reason.
func describePath(name string, before, now cas.Digest) string {
	switch first, rest, _ := strings.Cut(name, " "); {
	case name == checkoutName:
		return "the checkout's path changed, and the result can depend on it"
	case name == dataName, name == treeName:
		return "a file of the workspace changed"
	case name == gitName:
		return "the git repository changed"
	case name == databaseName:
		return "the migrations or the database server changed"
	case name == platformName, name == workerDatabaseName:
		return "it last ran on a remote platform that is not this run's"
	case strings.HasPrefix(name, servicePrefix):
		return "the command of service " + rest + " changed"
	case strings.HasPrefix(name, variablePrefix):
		return "the variable " + rest + " changed"
	case strings.HasPrefix(name, expiryPrefix):
		return "its result is older than max_age"
	case before == cas.Digest{}:
		return rest + " appeared"
	case now == cas.Digest{}:
		return rest + " was removed"
	case graph.Aspect(first) == graph.ModTime:
		return "the modification time of " + rest + " changed"
	default:
		return rest + " changed"
	}
}
