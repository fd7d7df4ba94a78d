// Package trace turns what a process was seen to do into the paths of a trace, or
// into the reason why there can be none. It also gives the digest that each name in
// a trace has now, and words the differences.
package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/workspace"
)

// Besides files, a trace's paths can have these names.
const (
	// AllSource is all that goes into a group's program.
	AllSource = "source"
	// Checkout is the workspace's own path.
	Checkout = "checkout"
	// Data is every file of the workspace but compiled source, and Tree every file.
	Data = "data"
	Tree = "tree"
	// Names is the name, type and permissions of each of those in Data.
	Names = "names"
	// Staged is what the workspace's git index says of each file.
	Staged = "staged"
	// Git is the state of the repository that holds the workspace.
	Git = "git"
	// Database is the server and the template behind a test's database.
	Database = "database"
	// Platform is a worker's own files, and WorkerDatabase its PostgreSQL.
	Platform       = "platform"
	WorkerDatabase = "worker's database"
	// Service comes before the name of a service, and stands for its command.
	Service = "service "
	// Fake comes before the name of a fake, and stands for its settings. Hosts is the host names that fakes and mail have.
	Fake  = "fake "
	Hosts = "hosts"
	// Variable comes before a variable's name.
	Variable = "variable "

	// above comes before a relative path, and stands for what it leads to from each folder above the workspace.
	above = "above "
	// library comes before the name of a shared library, and stands for the loader's entries of that name.
	library = "library "
	// listing comes before a folder that holds an action's output, and stands for its other names.
	listing = "listing "
	// expiry comes before the Unix time, in nanoseconds, at which a result is too old.
	expiry = "until "
)

// Until returns the name that holds up to a moment.
func Until(moment time.Time) actions.Input {
	return actions.Input{Name: expiry + strconv.FormatInt(moment.UnixNano(), 10), Digest: cas.Digest{1}}
}

// PathOf returns the file that a name is about, or "".
func PathOf(root, name string) string {
	aspect, path, _ := strings.Cut(name, " ")
	if !slices.Contains([]graph.Aspect{graph.Status, graph.Content, graph.Sources, graph.ModTime}, graph.Aspect(aspect)) {
		return ""
	}
	return workspace.Path(root, path)
}

// meanings words the names that are not files, as an input and as a reason to run.
// The rest of a name that starts with one of them takes the place of %s.
var meanings = map[string]struct{ input, change string }{
	Checkout:       {"the checkout's path", "the checkout's path changed, and the result can depend on it"},
	Data:           {"every file of the workspace but compiled source", "a file of the workspace changed"},
	Tree:           {"every file of the workspace", "a file of the workspace changed"},
	Names:          {"the names of the workspace's files", "a file of the workspace was added, removed or made another kind"},
	Staged:         {"git's index", "git's index changed"},
	above:          {"any %s in the folders above the workspace", "a folder above the workspace has %s, or lost it"},
	library:        {"the place of the library %s", "the place of the library %s changed"},
	Git:            {"the git repository's references, index and settings", "the git repository changed"},
	Database:       {"the migrations and the database server", "the migrations or the database server changed"},
	Platform:       {"the remote platform", "it last ran on a remote platform that is not this run's"},
	WorkerDatabase: {"the remote worker's database", "it last ran on a remote platform that is not this run's"},
	Service:        {"the command of service %s", "the command of service %s changed"},
	Fake:           {"the settings of fake %s", "the settings of fake %s changed"},
	Hosts:          {"the host names of the fakes", "the host names of the fakes changed"},
	Variable:       {"the variable %s", "the variable %s changed"},
	expiry:         {"its age (max_age)", "its result is older than max_age"},
}

// describe words a name as an input with some digest, and as the reason to run once it has another.
func describe(name string, before, now cas.Digest) (input, change string) {
	first, rest, _ := strings.Cut(name, " ")
	for _, key := range []string{name, first + " "} {
		if m, ok := meanings[key]; ok {
			return strings.Replace(m.input, "%s", rest, 1), strings.Replace(m.change, "%s", rest, 1)
		}
	}
	switch input = "the " + first + " of " + rest; {
	case before == cas.Digest{}:
		return "the absence of " + rest, rest + " appeared"
	case now == cas.Digest{}:
		return input, rest + " was removed"
	case graph.Aspect(first) == graph.ModTime:
		return input, "the modification time of " + rest + " changed"
	}
	return input, rest + " changed"
}

// DescribeInputs words a trace's paths. The workspace's come first, and the system's are summed up in the last line.
func DescribeInputs(root string, inputs []actions.Input) []string {
	var own, others, system []string
	absent := 0
	for _, input := range inputs {
		text, _ := describe(input.Name, input.Digest, input.Digest)
		switch path := PathOf(root, input.Name); {
		case path != "" && workspace.Within(root, path):
			own = append(own, text)
		case strings.HasPrefix(input.Name, library), strings.HasPrefix(input.Name, above) && input.Digest == cas.Digest{}:
			// These go with a path that is listed or counted.
		case path != "" && input.Digest == cas.Digest{}:
			absent++
		case path != "" && IsSystem(root, path):
			system = append(system, path)
		default:
			others = append(others, text)
		}
	}
	slices.Sort(system)
	var parts []string
	if system = slices.Compact(system); system != nil {
		parts = append(parts, "the system's "+event.Some(system))
	}
	if absent > 0 {
		parts = append(parts, fmt.Sprintf("the absence of paths outside the workspace (%d)", absent))
	}
	if parts != nil {
		others = append(others, strings.Join(parts, "; "))
	}
	return append(own, others...)
}

// DescribeChange words, as a whole reason, that a name has another digest.
func DescribeChange(name string, before, now cas.Digest) string {
	_, text := describe(name, before, now)
	return text
}

// ChangedCode names the most telling code in a trace that some source differs in, or is "".
func ChangedCode(source Source, trace actions.Trace) string {
	return Changed(changedCode(source, trace)).Reason
}

func changedCode(source Source, trace actions.Trace) (names []string) {
	best := 0
	for _, input := range trace.Code {
		if trace.Snapshot == source.Snapshot() || source.Code(input.Name) == input.Digest {
			continue
		}
		text, weight := source.Describe(input.Name)
		if names == nil || weight < best {
			names, best = nil, weight
		}
		if weight == best && !slices.Contains(names, text) {
			names = append(names, text)
		}
	}
	return names
}
