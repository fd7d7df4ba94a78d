package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const goMod = "module example.com/m\n\ngo 1.26\n"

// eventually waits for something that a busy machine may take long over.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// processesWith lists the processes whose command line or folder holds text.
func processesWith(text string) []string {
	var found []string
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range lines {
		line, _ := os.ReadFile(path)
		dir, _ := os.Readlink(filepath.Join(filepath.Dir(path), "cwd"))
		if bytes.Contains(line, []byte(text)) || strings.Contains(dir, text) {
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found
}

// isolate gives a project a temporary folder of its own, and returns it.
func (p *project) isolate() string {
	dir := filepath.Join(filepath.Dir(p.store), "tmp")
	if err := os.Mkdir(dir, 0o755); err != nil {
		p.t.Fatal(err)
	}
	p.env = append(p.env, "TMPDIR="+dir)
	return dir
}

func (p *project) expect(wantCode int, want map[string]string, args ...string) envelope {
	p.t.Helper()
	code, e := p.test(args...)
	if got := e.outcomes(); code != wantCode || !maps.Equal(got, want) {
		p.t.Fatalf("exit %d with %v, want %d with %v\n%+v", code, got, wantCode, want, e)
	}
	return e
}

const stuckTests = `package m

import (
	"os"
	"os/exec"
	"testing"
)

func TestQuick(t *testing.T) {}

func TestStuck(t *testing.T) {
	if _, err := os.Stat("released"); err != nil {
		exec.Command("sh", "-c", "sleep 1000; : stuck-$PWD").Run()
	}
}
`

func TestInterruptKeepsResultsAndLeavesNothing(t *testing.T) {
	needNamespaces(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			p := newProject(t, map[string]string{"go.mod": goMod, "m_test.go": stuckTests})
			temporary := p.isolate()
			cmd := p.command("test", "--jobs", "2")
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			eventually(t, "one test to be stored and the other to hang", func() bool {
				out, _ := p.command("list", "--json", "--name", "Quick").Output()
				return bytes.Contains(out, []byte(`"cached":true`)) && strings.Contains(fmt.Sprint(processesWith(p.dir)), "sleep 1000")
			})
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait() // Its exit code is checked next.
			if left, _ := os.ReadDir(temporary); signal == syscall.SIGINT && (cmd.ProcessState.ExitCode() != 130 || len(left) > 0) {
				t.Errorf("exit %d, leaving %v", cmd.ProcessState.ExitCode(), left)
			}
			eventually(t, "every process to end", func() bool { return len(processesWith(filepath.Dir(p.store))) == 0 })

			p.write(map[string]string{"released": ""})
			p.expect(0, map[string]string{"TestStuck": "ran"}, "--failed")
			p.expect(0, map[string]string{"TestQuick": "cached", "TestStuck": "cached"})
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("the next run left %v", left)
			}
		})
	}
}

// A result belongs to the data that the test read, not to what is there later.
func TestFileSavedMidRunInheritsNoPass(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	p := newProject(t, map[string]string{"go.mod": goMod, "data": "good", "gate": "", "m_test.go": `package m

import (
	"os"
	"os/exec"
	"testing"
)

func TestRead(t *testing.T) {
	if data, _ := os.ReadFile("data"); string(data) != "good" {
		t.Fatal("bad data")
	}
	exec.Command("sh", "-c", "until [ -s gate ]; do sleep 0.01; done").Run()
}
`})
	cmd := p.command("test")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the test to read", func() bool { return strings.Contains(fmt.Sprint(processesWith(p.dir)), "until") })
	p.write(map[string]string{"data": "evil"})
	p.write(map[string]string{"gate": "open"})
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	p.expect(1, map[string]string{"TestRead": "failed"})
}

func TestUnchangedRunStartsNoProcess(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "strace")
	t.Parallel()
	p := newProject(t, map[string]string{"go.mod": goMod, "m_test.go": stuckTests, "released": ""})
	p.expect(0, map[string]string{"TestQuick": "ran", "TestStuck": "ran"})
	log := filepath.Join(t.TempDir(), "log")
	p.wrapper = []string{"strace", "-f", "-qq", "-e", "trace=execve,fsync,fdatasync", "-e", "signal=none", "-o", log}
	// The first of these may still learn the digests of files that were too fresh.
	for range 2 {
		p.expect(0, map[string]string{"TestQuick": "cached", "TestStuck": "cached"})
	}
	calls, err := os.ReadFile(log)
	if err != nil || !bytes.Contains(calls, []byte(binary)) {
		t.Fatalf("no log: %v", err)
	}
	for line := range strings.Lines(string(calls)) {
		if strings.Contains(line, "sync(") || strings.Contains(line, `execve("/`) && !strings.Contains(line, binary) && !strings.Contains(line, "/proc/self/exe") {
			t.Errorf("an unchanged run made this call: %s", line)
		}
	}
}

// manyTests has some tests that pass and one that fails.
func manyTests(count int) (files, cold, warm map[string]string) {
	text := "package m\n\nimport \"testing\"\n\nfunc TestBad(t *testing.T) { t.Fail() }\n"
	cold, warm = map[string]string{"TestBad": "failed"}, map[string]string{"TestBad": "failed"}
	for i := range count {
		name := fmt.Sprintf("Test%d", i)
		text += "\nfunc " + name + "(t *testing.T) {}\n"
		cold[name], warm[name] = "ran", "cached"
	}
	return map[string]string{"go.mod": goMod, "m_test.go": text}, cold, warm
}

func (p *project) expectVerdicts(want map[string]string) {
	p.t.Helper()
	code, e := p.test()
	got := e.outcomes()
	for name := range got {
		got[name] = strings.Replace(got[name], "cached", "ran", 1)
	}
	if code != 1 || !maps.Equal(got, want) {
		p.t.Errorf("exit %d with %v: %+v", code, got, e.Diagnostics)
	}
}

func TestRunsShareOneStore(t *testing.T) {
	t.Parallel()
	files, cold, warm := manyTests(10)
	p := newProject(t, files)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { p.expectVerdicts(cold) })
	}
	group.Wait()
	p.expect(1, warm)
}

func TestDamagedStoreGivesRightVerdicts(t *testing.T) {
	t.Parallel()
	files, cold, warm := manyTests(10)
	p := newProject(t, files)
	p.expect(1, cold)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 8 {
		err := filepath.WalkDir(p.store, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || entry.Name() == "format" || random.IntN(2) == 0 {
				return err
			}
			data, err := os.ReadFile(path)
			if round%4 == 3 {
				data = data[:random.IntN(len(data)+1)]
			}
			for range min(len(data), 1+len(data)/500) {
				data[random.IntN(len(data))] ^= 1 << random.IntN(8)
			}
			return errors.Join(err, os.WriteFile(path, data, 0o600))
		})
		if err != nil {
			t.Fatal(err)
		}
		p.expectVerdicts(cold)
	}
	p.expectVerdicts(cold)
	p.expect(1, warm)
}

func TestNewerStoreIsLeftAlone(t *testing.T) {
	t.Parallel()
	files, cold, _ := manyTests(1)
	p := newProject(t, files)
	p.write(map[string]string{"../../store/format": "99\n"})
	if e := p.expect(1, cold); !strings.Contains(fmt.Sprint(e.Diagnostics), "format 99") {
		t.Errorf("no notice: %v", e.Diagnostics)
	}
	if entries, err := os.ReadDir(p.store); err != nil || len(entries) != 1 {
		t.Errorf("the store holds %v (%v)", entries, err)
	}
}

// An ordinary user's workspace lies under their home, which the sandbox hides.
func TestOrdinaryUser(t *testing.T) {
	needNamespaces(t)
	if os.Geteuid() != 0 {
		t.Skip("every other test already runs as an ordinary user")
	}
	needProgram(t, "setpriv")
	t.Parallel()
	home, err := os.MkdirTemp("/tmp", "assay-home") // TMPDIR may be closed to the other user.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) }) // It is a temporary folder.
	p := &project{t: t, dir: filepath.Join(home, "shop"), store: filepath.Join(home, "store")}
	p.wrapper = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	p.env = []string{"HOME=" + home, "TMPDIR=/tmp", "GOCACHE=", "GOMODCACHE=", "GOPATH=", "XDG_CACHE_HOME=", "XDG_CONFIG_HOME="}
	if err := errors.Join(os.CopyFS(p.dir, os.DirFS("../../examples/shop")), exec.Command("chown", "-R", "65534:65534", home).Run()); err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"TestLess": "ran", "ExampleFormat": "ran", "TestCount": "ran", "TestTotal": "ran", "TestBulkDiscount": "ran", "TestPrint": "ran"}
	if e := p.expect(0, want); e.Data.Sandbox != "namespaces" {
		t.Errorf("the level is %s", e.Data.Sandbox)
	}
	p.shell("echo >> receipt/testdata/receipt.txt")
	for name := range want {
		want[name] = "cached"
	}
	want["TestPrint"] = "failed"
	p.expect(1, want)
}

var kills = flag.Int("kills", 8, "runs to kill at random moments")

func TestKilledRunsLeaveRightVerdicts(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	files, want, _ := manyTests(40)
	files["m_test.go"] += "\nfunc TestValue(t *testing.T) {\n\tif value()%2 == 1 {\n\t\tt.Fail()\n\t}\n}\n"
	p := newProject(t, files)
	temporary := p.isolate()
	random, took := rand.New(rand.NewPCG(3, 4)), time.Second
	for round := range *kills {
		value := random.IntN(6)
		p.write(map[string]string{"m.go": fmt.Sprintf("package m\n\nfunc value() int { return %d }\n", value)})
		want["TestValue"] = []string{"ran", "failed"}[value%2]
		cmd := p.command("test", "--no-cache")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if round > 0 { // The first shows how long a run takes.
			time.Sleep(time.Duration(random.Float64() * float64(took)))
			_ = cmd.Process.Kill() // It may have ended.
		}
		start := time.Now()
		if _ = cmd.Wait(); round == 0 {
			took = time.Since(start)
		}
		p.expectVerdicts(want)
	}
	eventually(t, "every process to end", func() bool { return len(processesWith(filepath.Dir(p.store))) == 0 })
	p.expectVerdicts(want)
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestFullDiskCostsOnlyCaching(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "unshare")
	t.Parallel()
	files, cold, _ := manyTests(10)
	p := newProject(t, files)
	for _, options := range []string{"size=4k", "size=40k", "ro"} {
		p.wrapper = []string{"unshare", "-rm", "sh", "-c", `mkdir -p "$ASSAY_CACHE_DIR" && mount -t tmpfs -o ` + options + ` full "$ASSAY_CACHE_DIR" && exec "$@"`, "sh"}
		if e := p.expect(1, cold); !strings.Contains(fmt.Sprint(e.Diagnostics), "the cache cannot be used") {
			t.Errorf("%s: no notice: %v", options, e.Diagnostics)
		}
	}
}
