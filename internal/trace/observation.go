package trace

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// systemFolders hold files that every checkout on a machine reaches by the same
// name, and whose modification times no test is taken to depend on.
var systemFolders = strings.Fields("/bin /etc /lib /lib32 /lib64 /libx32 /nix /opt /run /sbin /selinux /snap /usr /var /System /Library /private")

// IsSystem reports whether a path is one of the machine's own, for a workspace at root.
func IsSystem(root, path string) bool {
	return slices.ContainsFunc(systemFolders, func(dir string) bool { return workspace.Within(dir, path) && !workspace.Within(dir, root) })
}

// Observation is what one process tree was seen to do, and what else it can depend on.
type Observation struct {
	executor.Outcome
	Level sandbox.Level
	// Workspace is the folder that it saw copy-on-write, if that is not the root.
	Workspace string
	// Trusted lists the folders whose files are known by a version in the key.
	Trusted []string
	// SeesTime, if not nil, reports whether it can depend on the modification time of a path that it used.
	SeesTime func(sandbox.Access) bool
	// Others are the programs that SeesTime does not answer for.
	Others Programs
	// SeesPath says that it may have looked for a program.
	SeesPath bool
	// Logged says that its Accesses hold all that it read, although nothing observed it.
	// ChangesFiles says that they can still lack the paths that it made, moved or removed.
	Logged, ChangesFiles bool
	// SeesSource says that it may have read compiled source where nothing observed it.
	SeesSource bool
	// ByTool leaves tools' own caches out of the listings of folders.
	ByTool bool
	// KeepsWrites says that its writes to the workspace are its products, and count as it left them.
	KeepsWrites bool
	// OutputFolders hold its declared outputs.
	OutputFolders []string
}

// Written lists, from the root, the workspace's paths that it wrote to, but for its OutputFolders.
func (o Observation) Written(root string) (names []string) {
	for _, a := range o.Accesses {
		if name, ok := strings.CutPrefix(a.Path, root+"/"); ok && a.Ops&sandbox.Write != 0 && !slices.Contains(o.OutputFolders, a.Path) {
			names = append(names, name)
		}
	}
	return names
}

// use is a name for a trace's paths.
type use struct {
	name string
	// seen says that the sandbox saw whether the path was missing.
	seen, missing bool
	// wide says that it stands for many files, of which some may have gone.
	wide bool
	// product says that the process changed it on purpose.
	product bool
}

// Paths gives the paths of a trace, by a state whose view began after the process
// ended. It fails if any of them may have differed while the process ran.
func (o Observation) Paths(before, after State) ([]actions.Input, error) {
	var paths []actions.Input
	for _, use := range o.uses(after) {
		file := after.file(use.name)
		if use.wide && (!file.Since.Before(o.Started) || file.Digest != before.Path(use.name)) {
			return nil, errors.New("the workspace changed while it ran")
		}
		if !use.product && (!file.Since.Before(o.Started) || use.seen && use.missing != (file.Digest == cas.Digest{})) {
			_, what, _ := strings.Cut(use.name, " ")
			return nil, fmt.Errorf("%s changed while it ran", what)
		}
		paths = append(paths, actions.Input{Name: use.name, Digest: file.Digest})
	}
	return paths, nil
}

func (o Observation) trusts(path string) bool {
	return slices.ContainsFunc(o.Trusted, func(dir string) bool { return workspace.Within(dir, path) })
}

func (o Observation) leadsToTrusted(folder string) bool {
	return slices.ContainsFunc(o.Trusted, func(dir string) bool { return workspace.Within(folder, dir) })
}

// unobserved returns the names that stand for what nothing saw it do.
func (o Observation) unobserved() []use {
	switch {
	case o.Level != sandbox.None || o.Logged && !o.ChangesFiles:
		return nil
	case o.Logged:
		return []use{{name: Names, wide: true}}
	case o.SeesPath || o.SeesSource:
		// A program that it starts may read source too.
		return []use{{name: Tree, wide: true}, {name: Git, wide: true}}
	}
	return []use{{name: Data, wide: true}}
}

func (o Observation) uses(s State) []use {
	v, searched, seesPath, pinned, products := s.View, s.Env.Path(), o.SeesPath, false, map[string]bool{}
	uses, programs, loads := o.unobserved(), o.installed(v.Root), onlyLoads(o.Accesses)
	if o.KeepsWrites {
		for _, name := range o.Written(v.Root) {
			products[filepath.Join(v.Root, name)], products[filepath.Dir(filepath.Join(v.Root, name))] = true, true
		}
	}
	for _, a := range o.Accesses {
		inside, trusted := workspace.Within(v.Root, a.Path), o.trusts(a.Path)
		if name := libraryName(a.Path); loads && name != "" {
			uses = append(uses, use{name: library + name})
		}
		switch {
		case !inside && !a.Missing && trusted, loads && a.Path == loaderCache:
			continue
		case !inside && a.Ops == sandbox.Stat && (workspace.Within(a.Path, v.Root) || !a.Missing && o.leadsToTrusted(a.Path)):
			continue // A folder above the workspace or a toolchain exists wherever that is.
		case workspace.Within(v.Root+"/.git/objects", a.Path) && onlyByGit(programs, a):
			continue // The references and the index name them.
		case a.Path == v.Root+"/.git/index" && onlyByGit(programs, a):
			uses = append(uses, use{name: Staged})
			continue
		}
		// A search in a folder that is not there ends at the first name that is missing.
		onPath := slices.ContainsFunc(searched, func(dir string) bool {
			return dir == filepath.Dir(a.Path) || a.Missing && workspace.Within(a.Path, dir)
		})
		system := !inside && (onPath || IsSystem(v.Root, a.Path))
		// Another checkout may reach another file by the same relative name.
		if seesPath = seesPath || onPath; !inside && !system && !trusted && a.Missing {
			uses = append(uses, use{name: aboveName(v.Root, a.Path)})
		} else if !inside && !system && !trusted {
			pinned = true
		}
		if slices.Contains(o.OutputFolders, a.Path) {
			uses = append(uses, use{name: v.listingName(a.Path), wide: true})
			continue
		}
		times := o.timeUseOf(programs, a)
		// Without an observer, a path that it made and removed was never seen to be missing.
		seen := o.Level != sandbox.None || o.Logged && inside && !o.ChangesFiles
		uses = append(uses, use{name: v.Name(o.aspect(a, times), a.Path), seen: seen, missing: a.Missing, product: products[a.Path]})
		// A folder's time changes with every save in it, and few programs look at it.
		if !a.Missing && !system && (times&showsTimes != 0 && !workspace.IsFolder(a.Path) || o.SeesTime != nil && o.SeesTime(a)) {
			uses = append(uses, use{name: v.Name(graph.ModTime, a.Path), product: products[a.Path]})
		}
	}
	if pinned {
		uses = append(uses, use{name: Checkout})
	}
	if seesPath {
		uses = append(uses, use{name: Variable + "PATH"})
	}
	return uses
}

// aspect is the part of a path that a use of it can have shown.
func (o Observation) aspect(a sandbox.Access, times timeUse) graph.Aspect {
	switch {
	case o.ByTool && (a.Ops&sandbox.List != 0 || a.Ops&sandbox.Write != 0 && (a.Ops&(sandbox.Read|sandbox.Exec) != 0 || workspace.IsFolder(a.Path))):
		return graph.Sources
	case a.Ops&(sandbox.Read|sandbox.List|sandbox.Exec) != 0:
		return graph.Content
	case a.Ops&sandbox.Write != 0 && workspace.IsFolder(a.Path):
		return graph.Content // A folder can be removed only if it is empty.
	case times&skipsByTime != 0 && !a.Missing && !workspace.IsFolder(a.Path):
		return graph.Content
	}
	return graph.Status
}
