package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/sandbox"
)

// systemFolders hold files that every checkout on a machine reaches by the same
// name, and whose modification times no test is taken to depend on.
var systemFolders = strings.Fields("/bin /etc /lib /lib32 /lib64 /libx32 /nix /opt /run /sbin /selinux /snap /usr /var /System /Library /private")

// observation is what one process tree was seen to do with the file system.
type observation struct {
	level    sandbox.Level
	env      *environment
	started  time.Time
	accesses []sandbox.Access
	// trusted lists the folders whose files are known by a version in the key.
	trusted []string
	// fileTimes and folderTimes say that it can depend on modification times, and
	// seesPath that it may have looked for a program.
	fileTimes, folderTimes, seesPath bool
	// seesSource says that it may have read Go files where nothing observed it.
	seesSource bool
	// byTool leaves tools' own caches out of the listings of folders.
	byTool bool
	// own holds the paths that it really changed, which count as it left them.
	own map[string]bool
	// beside lists the folders that hold its declared outputs.
	beside []string
}

// use is a name for a trace's paths.
type use struct {
	name string
	// seen says that the sandbox saw whether the path was missing.
	seen, missing bool
	// wide says that it stands for many files, of which some may have gone.
	wide bool
	own  bool
}

// digest gives the paths of a trace, by a look that began after the process
// ended. It fails if any of them may have differed while the process ran.
func (o observation) digest(before state, after *look) ([]actions.Input, error) {
	var paths []actions.Input
	now := state{before.code, after, before.env}
	for _, use := range o.uses(after) {
		file := now.path(use.name)
		if use.wide && (!file.Since.Before(o.started) || file.Digest != before.Path(use.name)) {
			return nil, errors.New("the workspace changed while it ran")
		}
		if !use.own && (!file.Since.Before(o.started) || use.seen && use.missing != (file.Digest == cas.Digest{})) {
			_, what, _ := strings.Cut(use.name, " ")
			return nil, fmt.Errorf("%s changed while it ran", what)
		}
		paths = append(paths, actions.Input{Name: use.name, Digest: file.Digest})
	}
	return paths, nil
}

func (o observation) uses(l *look) []use {
	var uses []use
	searched, seesPath, pinned := filepath.SplitList(o.env.values["PATH"]), o.seesPath, false
	if o.level == sandbox.None && (seesPath || o.seesSource) {
		// A program that it starts may read Go source too.
		uses = append(uses, use{name: treeName, wide: true}, use{name: gitName, wide: true})
	} else if o.level == sandbox.None {
		uses = append(uses, use{name: dataName, wide: true})
	}
	for _, a := range o.accesses {
		inside := under(l.root, a.Path)
		switch {
		case !inside && !a.Missing && slices.ContainsFunc(o.trusted, func(dir string) bool { return under(dir, a.Path) }):
			continue
		case !inside && a.Ops == sandbox.Stat && under(a.Path, l.root):
			continue // A folder above the workspace exists wherever that is.
		}
		onPath := slices.Contains(searched, filepath.Dir(a.Path))
		system := !inside && (onPath || isSystem(l.root, a.Path))
		// Another checkout may reach another file by the same relative name.
		pinned, seesPath = pinned || !inside && !system, seesPath || onPath

		if slices.Contains(o.beside, a.Path) {
			uses = append(uses, use{name: besidePrefix + l.plan.name(a.Path), wide: true})
			continue
		}
		aspect := graph.Status
		if a.Ops&(sandbox.Read|sandbox.List|sandbox.Exec) != 0 || a.Ops&sandbox.Write != 0 && isFolder(a.Path) {
			aspect = graph.Content // A folder can be removed only if it is empty.
		}
		if o.byTool && aspect == graph.Content && a.Ops&(sandbox.List|sandbox.Write) != 0 {
			aspect = graph.Sources
		}
		uses = append(uses, use{name: l.Name(aspect, a.Path), seen: o.level != sandbox.None, missing: a.Missing, own: o.own[a.Path]})
		if !a.Missing && !system && o.fileTimes && (o.folderTimes || !isFolder(a.Path)) {
			uses = append(uses, use{name: l.Name(graph.ModTime, a.Path), own: o.own[a.Path]})
		}
	}
	if pinned {
		uses = append(uses, use{name: checkoutName})
	}
	if seesPath {
		uses = append(uses, use{name: variablePrefix + "PATH"})
	}
	return uses
}

func isSystem(root, path string) bool {
	return slices.ContainsFunc(systemFolders, func(dir string) bool { return under(dir, path) && !under(dir, root) })
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// under reports whether path is dir or lies below it.
func under(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
