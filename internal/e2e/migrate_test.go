package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMigrationRunsAgainAsAnyActionDoes(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "psql")
	t.Parallel()
	// The go command's cache is the one folder that a migration can read without leaving a trace.
	marker, err := os.CreateTemp(goSettings()[0][len("GOCACHE="):], "assay-marker")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = marker.Close(), os.Remove(marker.Name()) })
	files := testsOf(map[string]string{"Query": `if out, err := exec.Command("psql", "-c", "SELECT 1").CombinedOutput(); err != nil { t.Fatal(string(out)) }`})
	files["assay.toml"] = "[postgres]\nmigrate = ['sh', '-c', 'psql -l && [ $(umask) != 0077 ] && [ ! -s \"$GOCACHE/" + filepath.Base(marker.Name()) + "\" ]']\n"
	p, passes, fails := newProject(t, files), map[string]string{"TestQuery": "ran"}, map[string]string{"TestQuery": "failed"}
	p.expect(0, passes)
	p.expect(0, passes, "--no-cache")

	p.wrapper = []string{"sh", "-c", `umask 077; exec "$@"`, "sh"}
	p.expect(1, fails)
	p.wrapper = nil

	if _, err := marker.WriteString("broken"); err != nil {
		t.Fatal(err)
	}
	p.expect(0, passes, "-count=1")
	p.expect(1, fails, "--no-cache")
}
