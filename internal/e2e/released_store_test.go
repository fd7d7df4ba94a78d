package e2e

import (
	"maps"
	"os"
	"testing"
)

// releasedProject has a copy of the store that the released assay wrote.
func releasedProject(t *testing.T) *project {
	t.Helper()
	p := newProject(t, readCase(t, "testdata/released/project.txtar").files)
	if err := os.CopyFS(p.store, os.DirFS("testdata/released/store")); err != nil {
		t.Fatal(err)
	}
	return p
}

// prints runs a command that must succeed, and looks for each text in its output.
func (p *project) prints(args []string, texts ...string) {
	p.t.Helper()
	out, err := p.command(args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	for _, text := range texts {
		wantText(p.t, []string{string(out)}, text)
	}
}

func TestReleasedStoreKeepsItsResults(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "unshare")
	t.Parallel()
	p := releasedProject(t)
	// Last results belong to a checkout's path. Only these commands see the project there.
	p.wrapper = []string{"unshare", "-rm", "sh", "-ec", `mount --bind . /srv; cd /srv; exec "$@"`, "sh"}

	p.prints([]string{"show", ".:TestPasses"}, "shop_test.go:9: all is well")
	p.prints([]string{"show", ".:TestSkips"}, "not today")
	p.prints([]string{"show", ".:TestFails"}, "FAIL  .:TestFails/sum", "long enough to be a blob", "expected: 5", "--seed 89109")
	p.prints([]string{"show", ".:TestOrders"}, "shop_test.go:18, db", "SQLSTATE 22012", "assay db shell cb578aba", "hint.database")

	p.replace("shop_test.go", `exec.Command("psql"`, `exec.Command("true"`)
	want := map[string]string{"TestFails": "failed", "TestOrders": "ran"}
	if code, e := p.test("--failed"); code != 1 || !maps.Equal(e.outcomes(), want) {
		t.Errorf("exit %d with %v, want %v: %+v", code, e.outcomes(), want, e.Diagnostics)
	}
}

func TestReleasedStoreKeepsItsDatabases(t *testing.T) {
	needProgram(t, "psql")
	t.Parallel()
	p := releasedProject(t)
	p.prints([]string{"db", "list"}, "cb578aba", ".:TestOrders")
	p.prints([]string{"db", "shell", ".:TestOrders", "--", "-Atc", "SELECT 'order ' || id FROM orders"}, "order 41")
}
