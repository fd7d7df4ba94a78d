package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

// fillingTest fills the disk, clears it again, and fails without saying why.
const fillingTest = `package m

import (
	"os"
	"testing"
	"time"
)

func TestFill(t *testing.T) {
	file, _ := os.Create(t.TempDir() + "/large")
	defer file.Close()
	for range 100 {
		if _, err := file.Write(make([]byte, 1<<20)); err != nil {
			time.Sleep(time.Second)
			if testing.Short() {
				t.Skip()
			}
			t.Fatal("something is wrong")
		}
	}
}
`

func TestLimitsOfTheMachineAreNamed(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "unshare")
	t.Parallel()
	p := newProject(t, map[string]string{"go.mod": "module example.com/m\n\ngo 1.26\n", "m_test.go": fillingTest})
	p.isolate()
	mount := func(options string) string { return "mount -t tmpfs -o " + options + ` scratch "$TMPDIR"` }
	for _, c := range []struct{ setUp, cause, doctor string }{
		{mount("size=8k"), "scratch folder", "full"},
		{mount("size=1500k"), "scratch folder", "full"},
		{mount("size=60m"), "scratch folder", "nearly"},
		{mount("noexec"), "noexec", "noexec"},
		{"ulimit -n 12", "descriptors", "descriptors"},
	} {
		p.wrapper = []string{"unshare", "-rm", "sh", "-c", c.setUp + ` && exec "$@"`, "sh"}
		code, e := p.test("--sandbox", "off")
		named := slices.ContainsFunc(e.Diagnostics, func(d event.Diagnostic) bool {
			return d.Code == event.MachineLimit && d.Help != "" && strings.Contains(d.Message, c.cause)
		})
		blamed := slices.ContainsFunc(e.Data.Tests, func(test event.Test) bool { return test.Failure != nil })
		if code != 3 || !named || blamed || strings.Contains(fmt.Sprint(e.Diagnostics), "build.failed") {
			t.Errorf("%s: exit %d with %+v", c.setUp, code, e)
		}
		if out, _ := p.command("doctor").CombinedOutput(); !strings.Contains(string(out), c.doctor) {
			t.Errorf("%s: doctor says %s", c.setUp, out)
		}
	}
	// A skip that the limit caused is not reused once there is room.
	p.wrapper = []string{"unshare", "-rm", "sh", "-c", mount("size=60m") + ` && exec "$@"`, "sh"}
	if _, e := p.test("--sandbox", "off", "-short"); e.Data.Counts.Skipped != 1 || !strings.Contains(fmt.Sprint(e.Diagnostics), "not cached, because no space") {
		t.Errorf("got %+v", e)
	}
	p.wrapper[4] = `exec "$@"`
	p.expect(0, map[string]string{"TestFill": "ran"}, "--sandbox", "off", "-short")
}
