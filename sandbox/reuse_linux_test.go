package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	acts["time wait"] = func([]string) error {
		listener := must(net.Listen("tcp4", "127.0.0.1:8080"))
		client := must(net.Dial("tcp4", "127.0.0.1:8080"))
		return errors.Join(must(listener.Accept()).Close(), client.Close())
	}
	acts["socket in flight"] = func([]string) error {
		pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0))
		return unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(pair[0], pair[1]), nil, 0)
	}
	ipc := func(call uintptr, args ...uintptr) error {
		if _, _, errno := unix.Syscall6(call, args[0], args[1], args[2], 0, 0, 0); errno != 0 && errno != unix.ENOSYS {
			return errno
		}
		return nil
	}
	acts["segment"] = func([]string) error { return ipc(unix.SYS_SHMGET, 1, 4096, unix.IPC_CREAT|0o600) }
	acts["semaphore"] = func([]string) error { return ipc(unix.SYS_SEMGET, 1, 1, unix.IPC_CREAT|0o600) }
	acts["messages"] = func([]string) error { return ipc(unix.SYS_MSGGET, 1, unix.IPC_CREAT|0o600, 0) }
	acts["queue"] = func([]string) error {
		return ipc(unix.SYS_MQ_OPEN, uintptr(unsafe.Pointer(unsafe.StringData("queue\x00"))), unix.O_CREAT|unix.O_RDWR, 0o600)
	}
	acts["flags"] = func(args []string) error {
		const noDump = 0x40
		// Not every file system has flags.
		_ = unix.IoctlSetPointerInt(must(unix.Open(args[0], unix.O_RDONLY, 0)), unix.FS_IOC_SETFLAGS, noDump)
		return nil
	}
	acts["join"] = func([]string) error {
		_ = unix.Setns(-1, 0)
		return nil
	}
}

const (
	// nameSpaces prints two lines, which tell one sandbox's files and network from another's.
	nameSpaces = "readlink /proc/self/ns/mnt; echo $(readlink /proc/self/ns/net /proc/self/ns/ipc); "
	// survey prints all that a command might find of an earlier one.
	survey = `ls -lanR --time-style=+ /var/tmp /dev/shm /run /dev/pts . | grep -v ' \.\.$'; ls -A /tmp; stat -c %a /tmp; cat file; echo /proc/[0-9]*
		cat /proc/sysvipc/* /proc/net/tcp /proc/net/unix /proc/net/dev /proc/sys/net/ipv4/ip_default_ttl; grep -c . /proc/self/mountinfo`
)

// holdNamespaces keeps the kernel from giving the numbers of the helper's namespaces to new ones.
func (f *fixture) holdNamespaces() {
	p := f.box.runner.(*pool)
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/ns/[mni][nep]?", p.idle[p.users][0].process.Pid))) {
		if file, err := os.Open(path); err == nil {
			f.Cleanup(func() { _ = file.Close() })
		}
	}
}

// inSequence runs first in a sandbox that has been used, then between and second.
// It says which parts second got new, and what that printed.
func (f *fixture) inSequence(first Command, between func(), second Command) (renewed leftovers, output string) {
	f.Helper()
	named := func(c Command) (lines []string) {
		c.Args = append([]string{"/bin/sh", "-c", nameSpaces + `exec "$@"`, "sh"}, c.Args...)
		_, output := f.try(c)
		return append(strings.SplitN(output, "\n", 3), "", "")
	}
	clean := first
	clean.Args, clean.Timeout = []string{"true"}, 0
	before := named(clean)
	f.holdNamespaces()
	named(first)
	between()
	after := named(second)
	if after[0] != before[0] {
		renewed |= leftInFiles
	}
	if after[1] != before[1] {
		renewed |= leftInNetwork
	}
	return renewed, after[2]
}

// renews fails unless try renews the parts in want. It may renew more, since a helper that
// waits long keeps nothing, but not three times in a row.
func (f *fixture) renews(what string, want leftovers, try func() leftovers) {
	f.Helper()
	got := try()
	for tries := 1; got != want && got&want == want && tries < 3; tries++ {
		got = try()
	}
	if got != want {
		f.Errorf("after %s, renewed %02b, want %02b", what, got, want)
	}
}

func TestNothingIsLeftForTheNextCommand(t *testing.T) {
	t.Setenv("HOME", tempDir(t))
	f := newFixture(t, Namespaces)
	f.write("file=old", "folder/")
	command := func(script string) Command {
		c := f.shell(script)
		c.Env, c.Readable = append(c.Env, "SELF="+self()), append(c.Readable, "/run/absent")
		return c
	}
	_, want := f.run(command(survey))
	const act, either = `"$SELF" act `, ^leftovers(0)
	for script, renews := range map[string]leftovers{
		"cat file; ls . /usr > /dev/null; test -d /tmp; exit 1": 0,
		"touch folder/new; rmdir folder":                        leftInFiles,
		"echo new > file":                                       leftInFiles,
		"rm file":                                               leftInFiles,
		"chmod 700 .; touch new; rm new":                        0,
		act + "flags file":                                      either,

		"touch /tmp/new":                      leftInFiles,
		"touch /tmp/new; rm /tmp/new":         leftInFiles,
		"mkdir ~/new":                         leftInFiles,
		"rmdir ~":                             leftInFiles,
		"ln -s a /var/tmp/new":                leftInFiles,
		"echo > /dev/shm/new":                 leftInFiles,
		"mkfifo /run/new":                     leftInFiles,
		"mkdir /run/absent":                   leftInFiles,
		"chmod 700 /tmp":                      leftInFiles,
		"ls /tmp":                             leftInFiles,
		act + "flags /tmp":                    leftInFiles,
		"cd ~; ulimit -c 999; kill -ABRT $$;": either,

		act + "'time wait'":        leftInNetwork,
		act + "'socket in flight'": leftInNetwork,
		act + "segment":            leftInNetwork,
		act + "semaphore":          leftInNetwork,
		act + "messages":           leftInNetwork,
		act + "queue":              leftInNetwork,

		"echo 7 > /proc/sys/net/ipv4/ip_default_ttl": leftAnywhere,
		act + "terminal": leftAnywhere,
		act + "join":     leftAnywhere,
		"sleep 60 &":     leftAnywhere,
	} {
		try := func() leftovers {
			renewed, got := f.inSequence(command(script), func() {}, command(survey))
			if got != want {
				t.Errorf("after %s, found:\n%s\nwant:\n%s", script, got, want)
			}
			return renewed
		}
		// Under -cover, the test binary writes its counters to /tmp.
		if renews == either || strings.HasPrefix(script, act) && testing.CoverMode() != "" {
			try()
		} else {
			f.renews(script, renews, try)
		}
	}

	slow := command("sleep 60")
	slow.Timeout = 20 * time.Millisecond
	if renewed, got := f.inSequence(slow, func() {}, command(survey)); renewed != leftAnywhere || got != want {
		t.Errorf("after a timeout, renewed %02b and found:\n%s", renewed, got)
	}
}

func TestKeptSandboxShowsTheHostAsItIsNow(t *testing.T) {
	home := tempDir(t)
	t.Setenv("HOME", home)
	f := newFixture(t, Namespaces)
	c := f.shell(`stat -c %a . d; cd d; cat a b 2>&1 || :; grep -rs . . "$1/single" "$1/readable" "$1/shared" "$1/later" | sort; test ! -e "$1/secret"; echo end`)
	c.Args = append(c.Args, "sh", home)
	c.Readable, c.Shared = []string{home + "/single", home + "/readable", home + "/later"}, []string{home + "/shared"}
	onHost := func(script string) {
		command := exec.Command("/bin/sh", "-ec", script)
		command.Dir, command.Env = f.top, append(os.Environ(), "W="+f.workspace)
		check(t, command.Run())
	}
	const fill = `mkdir -p "$W/d" ~/readable ~/shared; for f in "$W/d/a" ~/single ~/readable/a ~/shared/a ~/secret; do echo $$ > "$f"; done; `
	for change, renews := range map[string]leftovers{
		`echo $$ > "$W/d/new"; mv "$W/d/new" "$W/d/a"`: 0,
		`echo $$ > "$W/d/b"`:                           0,
		`rm "$W/d/a"`:                                  0,
		`rm -r "$W/d";` + fill:                         0,
		`chmod 700 "$W" "$W/d"`:                        0,
		`rm -r "$W";` + fill:                           leftInFiles,
		`echo $$ > ~/new; mv ~/new ~/single`:           leftInFiles,
		`rm -r ~/readable;` + fill:                     leftInFiles,
		`rm -r ~/shared;` + fill:                       leftInFiles,
		`rm -r ~;` + fill:                              leftInFiles,
		`echo $$ > ~/later`:                            leftInFiles,
	} {
		f.renews(change, renews, func() leftovers {
			onHost(`rm -rf "$W" ~/later;` + fill)
			renewed, got := f.inSequence(c, func() { onHost(change) }, c)
			if _, want := newFixture(t, Namespaces).try(c); got != want || !strings.HasSuffix(got, "end") {
				t.Errorf("after %s, found:\n%s\nwant:\n%s", change, got, want)
			}
			return renewed
		})
	}
}

// hiddenDir makes a folder that a command does not see. One in TMPDIR would show
// if it shared a top folder with the workspace.
func hiddenDir(t testing.TB) string {
	dir := must(os.MkdirTemp("/tmp", ""))
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

func TestKeptSandboxFitsOnlyTheSameCommands(t *testing.T) {
	f, hidden := newFixture(t, Namespaces), hiddenDir(t)
	f.write("file=")
	first := f.shell("true")
	first.Endpoints = []Endpoint{database}
	for name, change := range map[string]func(*Command){
		"writes":    func(c *Command) { c.WriteWorkspace = true },
		"workspace": func(c *Command) { c.Workspace = f.top },
		"shared":    func(c *Command) { c.Shared = []string{f.scratch} },
		"readable":  func(c *Command) { c.Readable = []string{hidden} },
		"endpoints": func(c *Command) { c.Endpoints = nil },
		"network":   func(c *Command) { c.Network, c.Endpoints = true, []Endpoint{{Sockets: database.Sockets[:1]}} },
	} {
		second := first
		change(&second)
		f.renews("a change of "+name, leftInFiles, func() leftovers {
			renewed, _ := f.inSequence(first, func() {}, second)
			return renewed & leftInFiles
		})
	}
	f.renews("no change", 0, func() leftovers {
		renewed, _ := f.inSequence(first, func() {}, first)
		return renewed
	})
}

func TestKeptSandboxRecordsAsMuch(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.write("d/a=", "link -> d")
	c := f.shell("cat link/a; ls d; test ! -e d/b; test ! -e " + hiddenDir(t))
	want, _ := f.run(c)
	got, _ := f.run(c)
	if got.Duration = want.Duration; !reflect.DeepEqual(got, want) || len(got.Hidden) == 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestIdleHelperLetsGoOfItsNamespaces(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Namespaces)
	f.run(f.shell("true"))
	p := f.box.runner.(*pool)
	helper, own := fmt.Sprint("/proc/", p.idle[p.users][0].process.Pid), must(os.Readlink("/proc/self/ns/mnt"))
	eventually(t, "the end of the namespaces", func() bool {
		for _, path := range append(must(filepath.Glob(helper+"/task/*/ns/mnt")), must(filepath.Glob(helper+"/fd/*"))...) {
			if link, _ := os.Readlink(path); link != own && (strings.HasPrefix(link, "mnt:") || strings.HasPrefix(link, "net:")) {
				return false
			}
		}
		return true
	})
}
