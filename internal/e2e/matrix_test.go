package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMatrixChoosesTheToolchainAndPostgres(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	needProgram(t, "psql")
	listed, _ := os.ReadFile("testdata/toolchains.txt")
	newest := strings.Fields(string(listed))[1]
	if exec.Command("env", "GOTOOLCHAIN="+newest, "go", "version").Run() != nil {
		lacks(t, newest)
	}
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if servers == nil {
		lacks(t, "Debian's PostgreSQL")
	}
	p := newProject(t, map[string]string{"go.mod": goMod, "m_test.go": `package m

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

func TestGo(t *testing.T) {
	if runtime.Version() != os.Getenv("GOTOOLCHAIN") && os.Getenv("GOTOOLCHAIN") != "local" {
		t.Fatal(runtime.Version())
	}
}

func TestDatabase(t *testing.T) {
	if out, err := exec.Command("psql", "-c", "select 1").CombinedOutput(); err != nil {
		t.Fatalf("%s", out)
	}
}
`, "assay.toml": fmt.Sprintf(`[suite.go]
match = ".:TestGo"
matrix = { GOTOOLCHAIN = ["local", %q] }

[suite.database]
match = ".:TestDatabase"
matrix = { postgres.programs = [%q, "absent"] }
`, newest, servers[0])})
	for _, pass := range []string{"ran", "cached"} {
		code, e := p.test()
		got := map[string]string{}
		for _, test := range e.Data.Tests {
			got[test.ID] = outcome(test)
		}
		want := map[string]string{
			".:TestGo[GOTOOLCHAIN=local]": pass, ".:TestGo[GOTOOLCHAIN=" + newest + "]": pass,
			".:TestDatabase[postgres.programs=" + servers[0] + "]": pass, ".:TestDatabase[postgres.programs=absent]": "failed",
		}
		if code != 3 || !maps.Equal(got, want) {
			t.Fatalf("exit %d with %v, want 3 with %v\n%+v", code, got, want, e.Diagnostics)
		}
	}
}
