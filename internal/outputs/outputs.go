// Package outputs carries what a declared action makes out of its sandbox, and
// into the workspace. The action's command is wrapped so that it starts without
// its outputs and ends by archiving them, wherever it runs.
package outputs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/assay-build/assay/executor"
)

const (
	// File is the archive's name in the action's folder.
	File = "outputs.tar"
	// InPlace is the variable that tells a wrapped command that it sees the real
	// workspace and so must remove nothing.
	InPlace = "ASSAY_IN_PLACE=1"
)

// Set is one action's outputs: clean paths below a root whose links are resolved.
type Set struct {
	Root  string
	Paths []string
}

// The script's arguments are the archive, the number of outputs, the outputs and
// the command. They stay words. The shell's search for the program is observed.
const (
	script = `set -e
archive=$1 count=$2
shift 2
index=0
for path do
	[ $((index += 1)) -le "$count" ] || break
	[ -n "${ASSAY_IN_PLACE-}" ] || { command -p rm -rf "$path"; [ -d "${path%/*}" ] || command -p mkdir -p "${path%/*}"; }
done
(shift "$count"; exec "$@")
index=0
for path do
	shift
	if [ $((index += 1)) -le "$count" ] && { [ -e "$path" ] || [ -h "$path" ]; }; then set -- "$@" "$path"; fi
done
[ $# = 0 ] || COPYFILE_DISABLE=1 command -p tar --numeric-owner -cf "$archive" "$@"
`
	perturb = `export TMPDIR="${TMPDIR:-/tmp}/second-build" PATH="/second-build/first:$PATH:/second-build/last"
command -p mkdir "$TMPDIR"
`
)

// Wrap returns the arguments that run a command in Root and archive the outputs
// that it made. perturbed changes its scratch folder and PATH.
func (s Set) Wrap(command []string, perturbed bool) []string {
	args := []string{"/bin/sh", "-c", script, "sh", executor.Folder + "/" + File, strconv.Itoa(len(s.Paths))}
	if perturbed {
		args[2] = perturb + script
	}
	for _, path := range s.Paths {
		args = append(args, "./"+path)
	}
	return append(args, command...)
}

// Absolute returns the outputs' own paths.
func (s Set) Absolute() (paths []string) {
	for _, path := range s.Paths {
		paths = append(paths, filepath.Join(s.Root, path))
	}
	return paths
}

// Folders returns the absolute paths of the folders above the outputs, up to Root.
func (s Set) Folders() (dirs []string) {
	for _, path := range s.Absolute() {
		for path != s.Root {
			path = filepath.Dir(path)
			dirs = append(dirs, path)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// MakeFolders makes those folders. A link among them could lead out of the workspace.
func (s Set) MakeFolders() error {
	for _, dir := range s.Folders() {
		if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
			return fmt.Errorf("%s must be a folder of the workspace to hold an output, and is a link or a file", dir)
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}
