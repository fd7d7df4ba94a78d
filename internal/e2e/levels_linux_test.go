package e2e

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

var allLevels = flag.Bool("all-levels", false, "play every case at the weaker sandbox levels, not just those about files and processes")

// denyArg makes this test binary a wrapper that denies a command what a level needs.
const denyArg = "-deny-above"

func init() {
	if len(os.Args) < 4 || os.Args[1] != denyArg {
		return
	}
	runtime.LockOSThread()
	// refuse fails a call if its first argument has a bit of mask, or always without one.
	refuse := func(call, mask uint32, errno unix.Errno) []unix.SockFilter {
		test := uint16(unix.BPF_JSET)
		if mask == 0 {
			test = unix.BPF_JGE
		}
		return []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_ABS}, {Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 3},
			{Code: unix.BPF_LD | unix.BPF_ABS, K: 16}, {Code: unix.BPF_JMP | test, K: mask, Jf: 1},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		}
	}
	filter := slices.Concat(refuse(unix.SYS_UNSHARE, 0, unix.EPERM), refuse(unix.SYS_CLONE3, 0, unix.ENOSYS),
		refuse(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_NEWNS|unix.CLONE_NEWPID, unix.EPERM))
	if os.Args[2] == "none" {
		filter = append(filter, refuse(unix.SYS_SECCOMP, 0, unix.EPERM)...)
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if err == nil {
		program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program))); errno != 0 {
			err = errno
		}
	}
	if err == nil {
		err = syscall.Exec(os.Args[3], os.Args[3:], os.Environ())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(125)
}

// confine runs the project's commands on a machine that offers no more than a level.
func (p *project) confine(level string) *project {
	self, err := os.Executable()
	if err != nil {
		p.t.Fatal(err)
	}
	p.wrapper = []string{self, denyArg, level}
	return p
}

func TestWeakerLevelsGiveRightVerdicts(t *testing.T) {
	needNamespaces(t)
	aboutFiles := regexp.MustCompile(`testdata|file-mode|outside-the|listing|symlink|exec|go-run|times|parses|same-size`)
	for _, level := range []string{"observed", "none"} {
		t.Run(level, func(t *testing.T) {
			eachCase(t, func(t *testing.T, c editCase) {
				if !*allLevels && !aboutFiles.MatchString(t.Name()) {
					t.Skip("it does not depend on the level: see -all-levels")
				}
				c.play(t, newProject(t, c.files).confine(level), level)
			})
		})
	}
}

func TestWeakerLevelsAreAnnounced(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	p := newProject(t, map[string]string{"go.mod": goMod, "m_test.go": `package m

import (
	"os"
	"testing"
)

func TestQuiet(t *testing.T) {}

func TestWrites(t *testing.T) { os.WriteFile("out", nil, 0o644) }
`}).confine("observed")
	e := p.expect(0, map[string]string{"TestQuiet": "ran", "TestWrites": "ran"})
	if text := fmt.Sprint(e.Diagnostics); !strings.Contains(text, "level observed") || !strings.Contains(text, "wrote to the workspace") {
		t.Errorf("diagnostics: %s", text)
	}
	p.expect(0, map[string]string{"TestQuiet": "cached", "TestWrites": "ran"})
	p.expect(3, map[string]string{}, "--sandbox", "strict")
}

func TestActionOutputsAtEveryLevel(t *testing.T) {
	needNamespaces(t)
	for _, level := range []string{"namespaces", "observed", "none"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, map[string]string{
				"assay.toml": "[action.site]\nrun = [\"sh\", \"site.sh\"]\noutputs = [\"site\"]\n",
				"site.sh":    "set -e; mkdir -p site/deep; for page in *.md; do echo \"$page\" >>site/deep/$page; test -s $page; done; ln -s deep site/link",
				"a.md":       "a",
			})
			var args []string
			switch level {
			case "observed":
				p.confine(level)
			case "none":
				args = []string{"--sandbox", "off"}
			}
			p.expectBuild("site=ran", "", args...)
			p.expectBuild("site=cached", "", args...)
			p.shell("rm -r site")
			p.expectBuild("site=restored", "", args...)

			// It starts without its old outputs, and what it no longer makes goes.
			p.shell("mv a.md b.md; echo mine >site/notes")
			p.expectBuild("site=ran", "", args...)
			p.shell("test \"$(cat site/link/*)\" = b.md && test -s site/notes && rm site/notes")

			p.shell(": >c.md")
			p.expectBuild("site=failed exit=1", "exit status 1", args...)
			p.shell("test ! -e site/deep/c.md")
		})
	}
}

func TestOnlyItsOwnScratchFolderIsPrivateAtLevelNone(t *testing.T) {
	t.Parallel()
	lookalike := fmt.Sprintf("../assay-%d-1/answer", os.Getuid())
	p := newProject(t, map[string]string{"go.mod": goMod, lookalike: "yes", "m_test.go": `package m

import (
	"os"
	"testing"
)

func TestPrivate(t *testing.T) { os.WriteFile(t.TempDir()+"/out", nil, 0o644) }

func TestLookalike(t *testing.T) {
	if b, _ := os.ReadFile("` + lookalike + `"); string(b) != "yes" {
		t.Fail()
	}
}
`})
	p.expect(0, map[string]string{"TestPrivate": "ran", "TestLookalike": "ran"}, "--sandbox", "off")
	p.write(map[string]string{lookalike: "no"})
	p.expect(1, map[string]string{"TestPrivate": "cached", "TestLookalike": "failed"}, "--sandbox", "off")
}
