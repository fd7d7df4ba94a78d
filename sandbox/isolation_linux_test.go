package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWorkspaceIsCopyOnWrite(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.write("a=old", "b=", "d/e/c=")
	check(t, os.Chmod(f.workspace, 0o751))
	change := f.shell(`stat -c %a .; cat a; echo new > a; rm -r b d; mkdir d; ls d; echo; cat a`)
	for range 2 {
		f.prints(change, "751\nold\nnew")
	}
	change.WriteWorkspace = true
	if outcome, _ := f.run(change); accessTo(outcome, f.path("a")).Ops&Write == 0 {
		t.Error("the write was not reported")
	}
	if got := string(must(os.ReadFile(f.path("a")))); got != "new\n" {
		t.Errorf("the real file holds %q", got)
	}
}

func TestHostIsReadOnlyOrHidden(t *testing.T) {
	home := tempDir(t)
	t.Setenv("HOME", home)
	f := newFixture(t, Namespaces)
	inHome, beside := filepath.Join(home, "secret"), filepath.Join(f.top, "beside")
	for _, path := range []string{inHome, beside} {
		check(t, os.WriteFile(path, []byte("text"), 0o644))
	}
	c := f.shell(`cat ../beside; ! (echo > ../beside) 2>&-; test ! -e "$1"; ls -A /run /dev/shm "$HOME"; echo "$TMPDIR"`)
	c.Args = append(c.Args, "sh", inHome)
	outcome := f.prints(c, "text/dev/shm:\n\n/run:\n\n/var/tmp/assay-home:\n/tmp")
	if !slices.Equal(outcome.Hidden, []string{beside, inHome}) {
		t.Errorf("hidden: %q", outcome.Hidden)
	}
	if a := accessTo(outcome, beside); a.Ops != Stat|Read {
		t.Errorf("got %+v", a)
	}
}

func TestReadableAndSharedLieAnywhere(t *testing.T) {
	elsewhere := hiddenDir(t)
	home := tempDir(t)
	t.Setenv("HOME", home)
	f := newFixture(t, Namespaces)
	for _, root := range []string{elsewhere, home, f.workspace} {
		for _, folder := range []string{"/a/r,o", "/a/sha red"} {
			check(t, os.MkdirAll(root+folder, 0o755))
		}
		for _, file := range []string{"/a/r,o/in", "/a/single", "/a/other"} {
			check(t, os.WriteFile(root+file, []byte("x"), 0o644))
		}
		c := f.shell(`cd "$1/a"; cat r,o/in single; echo > "sha red/out"; test ! -e new/er/file; (echo > r,o/out) 2>&- || :`)
		c.Args = append(c.Args, "sh", root)
		c.Readable, c.Shared = []string{root + "/a/r,o", root + "/a/single", root + "/a/new"}, []string{root + "/a/sha red"}
		outcome := f.prints(c, "xx")
		if accessTo(outcome, root+"/a/r,o/in").Ops&accessTo(outcome, root+"/a/single").Ops&Read == 0 ||
			!accessTo(outcome, root+"/a/new/er/file").Missing || accessTo(outcome, root+"/a/sha red/out").Ops != 0 {
			t.Errorf("%s: got %+v", root, outcome.Accesses)
		}
		must(os.Stat(root + "/a/sha red/out"))
		if _, err := os.Stat(root + "/a/r,o/out"); err == nil {
			t.Errorf("%s: a readable folder was written", root)
		}
	}
}

func TestWorkspaceInHome(t *testing.T) {
	home := tempDir(t)
	t.Setenv("HOME", home)
	f := newFixture(t, Namespaces)
	f.workspace = home + "/src/project"
	f.write("a=1", "../sibling=2", "../../private=3")
	if outcome := f.prints(f.shell("cat a ../sibling; test ! -e ../../private"), "12"); accessTo(outcome, home+"/src/sibling").Ops&Read == 0 {
		t.Errorf("got %+v", outcome.Accesses)
	}
}

func TestScratchInWorkspace(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.write("scratch/", "a=1")
	box := must(Open(Namespaces, f.path("scratch")))
	defer func() { check(t, box.Close()) }()
	inner := *f
	inner.box = box
	inner.prints(f.shell("echo 2 >> a; cat a"), "12")
}

func init() {
	acts["scratch"] = func([]string) error {
		const size = 300 << 20
		file := must(os.Create("/tmp/large"))
		fd := int(file.Fd())
		err := errors.Join(unix.Fallocate(fd, 0, 0, size), unix.Flock(fd, unix.LOCK_EX))
		mapped := must(unix.Mmap(fd, 0, size, unix.PROT_WRITE, unix.MAP_SHARED))
		mapped[size-1] = 1
		return errors.Join(err, file.Sync())
	}
	acts["terminal"] = func([]string) error {
		master := int(must(os.OpenFile("/dev/ptmx", os.O_RDWR, 0)).Fd())
		err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
		name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(master, unix.TIOCGPTN)))
		fmt.Println(name)
		return errors.Join(err, opens(name, unix.O_RDWR|unix.O_NOCTTY)())
	}
	acts["rename"] = func(args []string) error { return unix.Rename(args[0], args[1]) }
}

func TestPrivateResources(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.run(f.act("scratch"))
	f.prints(f.act("terminal"), "/dev/pts/0")
	f.prints(f.shell("echo /proc/[0-9]* $$ $PPID; grep -c lo: /proc/net/dev"), "/proc/1 /proc/2 2 1\n1")
}

func TestPrivileges(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.write("locked=text", "d/a=text")
	check(t, os.Chmod(f.path("locked"), 0))
	if os.Geteuid() != 0 {
		f.prints(f.shell("! cat locked 2>&-; grep -E 'Cap(Eff|Amb)' /proc/self/status | cut -f2"), "0000000000000000\n0000000000000000")
		return
	}
	check(t, os.Chown(f.path("locked"), 1234, 1234))
	f.prints(f.shell("cat locked; echo >> locked; chown 7:8 locked; stat -c %u:%g locked"), "text7:8")
	if capable(unix.CAP_SYS_ADMIN) {
		f.run(f.act("rename", "d", "e"))
	}
}

func TestServer(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.write("table=old")
	check(t, os.Chmod(f.workspace, 0o700))
	c := f.shell(`test "$(id -u)" != 0; test -O . -a -O table; id -un > "$1/out"; echo new >> table; stat -c %a .`)
	c.Shared, c.Server = []string{tempDir(t)}, true
	c.Args = append(c.Args, "sh", c.Shared[0])
	if outcome := f.prints(c, "700"); len(outcome.Accesses) > 0 {
		t.Errorf("a server was observed: %+v", outcome.Accesses)
	}
	must(os.Stat(c.Shared[0] + "/out"))
	if got := string(must(os.ReadFile(f.path("table")))); got != "old" {
		t.Errorf("the template holds %q", got)
	}
}

func TestServerIsNeverRoot(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		c := f.shell(`test "$(id -u)" != 0`)
		c.Dir, c.Server = "/", true
		f.run(c)
	})
}

func TestLargeServerFolderIsCopiedOnDisk(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.write("table=old", "large=", "d/a=")
	check(t, os.Truncate(f.path("large"), memoryCopyLimit+1))
	c := f.shell(`echo new >> table; rm -r d; mkdir d; ls d; cat table; grep -c ' - overlay .*volatile' /proc/self/mountinfo || :`)
	c.Server = true
	var system unix.Statfs_t
	check(t, unix.Statfs(f.scratch, &system))
	if _, out := f.run(c); !strings.HasPrefix(out, "oldnew\n") || holdsLayers(&system) && strings.HasSuffix(out, "\n0") {
		t.Errorf("got %q", out)
	}
}
