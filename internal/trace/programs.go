package trace

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Programs is a set of those that a process tree ran, as in sandbox.Access.By.
type Programs uint64

// The sets that callers need.
const (
	AllPrograms   = ^Programs(0)
	LaterPrograms = AllPrograms &^ 1
)

// timeUse is what a program does with the modification times of the files that it uses.
type timeUse uint8

const (
	ignoresTimes timeUse = 1 << iota
	// skipsByTime: it takes a file with the same time to be unchanged, and answers by content.
	skipsByTime
	// comparesNamed: it can compare the times of the files that it asks about by name, as a shell does.
	comparesNamed
	showsTimes
)

var timeUses = func() map[string]timeUse {
	uses := map[string]timeUse{}
	for use, names := range map[timeUse]string{
		ignoresTimes: `asm cgo compile cover link vet gofmt cc1 cc1plus as collect2 ld ld.bfd ld.gold
			base64 basename cat chmod cmp cut dirname echo env false grep head ln md5sum mkdir printf pwd readlink realpath
			rm rmdir sed sha1sum sha256sum sleep sort tail tee tr true uname uniq wc xargs`,
		skipsByTime:   `go git`,
		comparesNamed: `bash dash sh test touch`,
	} {
		for name := range strings.FieldsSeq(names) {
			uses[name] = use
		}
	}
	return uses
}()

// installed returns the name of each program that is the system's or a toolchain's, and "" for any other.
func (o Observation) installed(root string) []string {
	names := make([]string, len(o.Programs))
	for i, path := range o.Programs {
		if IsSystem(root, path) && !workspace.Within("/var", path) || o.trusts(path) {
			names[i] = filepath.Base(path)
		}
	}
	return names
}

// users returns the entries of names for those of some programs that used a path.
func users(names []string, a sandbox.Access, among Programs) (found []string) {
	for i, rest := 0, Programs(a.By)&among; rest != 0; i, rest = i+1, rest>>1 {
		if rest&1 != 0 && i < len(names) {
			found = append(found, names[i])
		} else if rest&1 != 0 {
			found = append(found, "")
		}
	}
	return found
}

// timeUseOf sums up what the Others do with a path's time.
func (o Observation) timeUseOf(names []string, a sandbox.Access) (all timeUse) {
	for _, name := range users(names, a, o.Others) {
		use, known := timeUses[name]
		if !known || use == comparesNamed && a.Queried {
			use = showsTimes
		}
		all |= use
	}
	// The test or a shell can hand a program the open file.
	if a.Ops&sandbox.Read != 0 && (a.By&1 != 0 || all&comparesNamed != 0) && slices.ContainsFunc(users(names, sandbox.Access{By: 1<<len(names) - 1}, o.Others), isUnknown) {
		all |= showsTimes
	}
	return all
}

func isUnknown(name string) bool { return timeUses[name] == 0 }

// onlyByGit reports whether no other program used a path.
func onlyByGit(names []string, a sandbox.Access) bool {
	return a.By != 0 && !slices.ContainsFunc(users(names, a, AllPrograms), func(name string) bool { return name != "git" })
}
