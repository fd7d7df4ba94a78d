package e2e

import "testing"

func TestRemoteDatabaseHasItsSettings(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "psql")
	t.Parallel()
	w := startWorker(t)
	files := testsOf(map[string]string{
		"Level": `if out, _ := exec.Command("psql", "-Atc", "SHOW wal_level").Output(); string(out) != "logical\n" { t.Fatal(string(out)) }`,
		"Plain": ``,
	})
	files["assay.toml"] = "[postgres]\nsettings = { wal_level = \"logical\" }\n"
	p := newProject(t, files)
	p.expectRemote("TestLevel=ran* TestPlain=ran*", 0, w.executor()...)
	p.replace("assay.toml", "logical", "replica")
	p.expectRemote("TestLevel=failed* TestPlain=cached*", 0, w.executor()...)
}
