package e2e

import (
	"cmp"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// referenceWorker is Bazel's reference server of the Remote Execution API.
type referenceWorker struct {
	address, url string
	// blobs holds its cache, and work the folders of the actions that it runs.
	blobs, work string
	// kill ends it and its actions.
	kill func()
}

func freeAddress(t testing.TB) *net.TCPAddr {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr)
}

// startWorker gives it no HTTP port, which would listen on every interface.
// wrapper comes before it on the command line.
func startWorker(t testing.TB, wrapper ...string) *referenceWorker {
	t.Helper()
	cache, _ := os.UserCacheDir()
	program := filepath.Join(cmp.Or(os.Getenv("ASSAY_TEST_REAPI_WORKER"), filepath.Join(cache, "assay-reapi-worker")), "worker")
	if _, err := os.Stat(program); err != nil {
		lacks(t, "Bazel's reference worker: run scripts/install-reapi-worker")
	}
	address := freeAddress(t)
	w := &referenceWorker{address: address.String(), url: "grpc://" + address.String(), blobs: t.TempDir(), work: t.TempDir()}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	line := append(slices.Clip(wrapper), program, "--listen_port="+strconv.Itoa(address.Port), "--cas_path="+w.blobs, "--work_path="+w.work, "--jobs=4")
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	w.kill = sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	t.Cleanup(w.kill)
	if !soon(func() bool { return listens(w.address) }) {
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("the worker did not start:\n%s", text)
	}
	return w
}

func listens(address string) bool {
	conn, err := net.Dial("tcp4", address)
	return err == nil && conn.Close() == nil
}

// soon waits for a condition, for longer than any machine needs.
func soon(holds func() bool) bool {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

// eachBlob visits the files of the worker's cache that hold some text.
func (w *referenceWorker) eachBlob(t testing.TB, text string, visit func(path string, data []byte) error) {
	t.Helper()
	err := filepath.WalkDir(w.blobs, func(path string, _ os.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			return visit(path, data)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func flipLastByte(path string, data []byte) error {
	data[len(data)-1] ^= 1
	return os.WriteFile(path, data, 0o644)
}

func buildCache() string { return strings.TrimPrefix(goSettings()[0], "GOCACHE=") }

// shopFiles is a module whose tests enter different functions.
func shopFiles() map[string]string {
	return map[string]string{
		"go.mod":            "module example.com/shop\n\ngo 1.26\n",
		"shop.go":           "package shop\n\nfunc Add(a, b int) int { return a + b }\n\nfunc Double(a int) int { return 2 * a }\n",
		"testdata/rate.txt": "7",
		"shop_test.go": `package shop

import (
	"os"
	"testing"
)

func TestAdd(t *testing.T) {
	t.Log("adding up")
	if Add(1, 2) != 3 {
		t.Fatal("wrong sum")
	}
}

func TestDouble(t *testing.T) {
	if Double(2) != 4 {
		t.Fatal("wrong product")
	}
}

func TestRate(t *testing.T) {
	if rate, _ := os.ReadFile("testdata/rate.txt"); string(rate) != "7" {
		t.Fatal("wrong rate")
	}
}
`,
	}
}

const (
	shopRan    = "TestAdd=ran TestDouble=ran TestRate=ran"
	shopCached = "TestAdd=cached TestDouble=cached TestRate=cached"
)

// expectRemote runs the tests and checks each NAME=OUTCOME, with a star after those
// from the cluster if any in want has one, and the count of the cluster's faults.
func (p *project) expectRemote(want string, faults int, args ...string) envelope {
	p.t.Helper()
	code, e := p.test(args...)
	outcomes := e.outcomes()
	for _, test := range e.Data.Tests {
		if test.Where == "remote" && strings.Contains(want, "*") {
			outcomes[test.Name] += "*"
		}
	}
	var got []string
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		got = append(got, name+"="+outcomes[name])
	}
	if strings.Join(got, " ") != want || len(e.said(event.RemoteFailed)) != faults || code != min(strings.Count(want, "=failed"), 1) {
		p.t.Fatalf("exit %d with %v, want %s and %d faults: %+v", code, got, want, faults, e)
	}
	return e
}

// said returns the messages of the diagnostics with a code.
func (e envelope) said(code event.Code) (messages []string) {
	for _, d := range e.Diagnostics {
		if d.Code == code {
			messages = append(messages, d.Message)
		}
	}
	return messages
}

func wantText(t testing.TB, got []string, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(got, "\n"), want) {
		t.Errorf("%q lacks %q", got, want)
	}
}

func (p *project) replace(name, old, replacement string) {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil || !strings.Contains(string(text), old) {
		p.t.Fatalf("%s does not hold %q: %v", name, old, err)
	}
	p.write(map[string]string{name: strings.Replace(string(text), old, replacement, 1)})
}
