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
	// FileTimes and FolderTimes say that it can depend on modification times, and
	// SeesPath that it may have looked for a program.
	FileTimes, FolderTimes, SeesPath bool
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

func (o Observation) uses(s State) []use {
	var uses []use
	v, searched, seesPath, pinned, products := s.View, s.Env.Path(), o.SeesPath, false, map[string]bool{}
	if o.Level == sandbox.None && (seesPath || o.SeesSource) {
		// A program that it starts may read source too.
		uses = append(uses, use{name: Tree, wide: true}, use{name: Git, wide: true})
	} else if o.Level == sandbox.None {
		uses = append(uses, use{name: Data, wide: true})
	}
	if o.KeepsWrites {
		for _, name := range o.Written(v.Root) {
			products[filepath.Join(v.Root, name)], products[filepath.Dir(filepath.Join(v.Root, name))] = true, true
		}
	}
	for _, a := range o.Accesses {
		inside := workspace.Within(v.Root, a.Path)
		switch {
		case !inside && !a.Missing && slices.ContainsFunc(o.Trusted, func(dir string) bool { return workspace.Within(dir, a.Path) }):
			continue
		case !inside && a.Ops == sandbox.Stat && workspace.Within(a.Path, v.Root):
			continue // A folder above the workspace exists wherever that is.
		}
		// A search in a folder that is not there ends at the first name that is missing.
		onPath := slices.ContainsFunc(searched, func(dir string) bool {
			return dir == filepath.Dir(a.Path) || a.Missing && workspace.Within(a.Path, dir)
		})
		system := !inside && (onPath || IsSystem(v.Root, a.Path))
		// Another checkout may reach another file by the same relative name.
		pinned, seesPath = pinned || !inside && !system, seesPath || onPath

		if slices.Contains(o.OutputFolders, a.Path) {
			uses = append(uses, use{name: v.listingName(a.Path), wide: true})
			continue
		}
		aspect := graph.Status
		if a.Ops&(sandbox.Read|sandbox.List|sandbox.Exec) != 0 || a.Ops&sandbox.Write != 0 && workspace.IsFolder(a.Path) {
			aspect = graph.Content // A folder can be removed only if it is empty.
		}
		if o.ByTool && aspect == graph.Content && a.Ops&(sandbox.List|sandbox.Write) != 0 {
			aspect = graph.Sources
		}
		uses = append(uses, use{name: v.Name(aspect, a.Path), seen: o.Level != sandbox.None, missing: a.Missing, product: products[a.Path]})
		if !a.Missing && !system && o.FileTimes && (o.FolderTimes || !workspace.IsFolder(a.Path)) {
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
