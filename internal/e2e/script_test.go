package e2e

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestScripts(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "git")
	testscript.Run(t, scriptParams("testdata/script"))
}

func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			outside := env.WorkDir + "-outside"
			env.Defer(func() { _ = os.RemoveAll(outside) }) // It lies in the scripts' own temporary folder.
			env.Vars = append(append(env.Vars, goSettings()...),
				"PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"),
				"OUTSIDE="+outside, "ASSAY_CACHE_DIR="+outside+"/store", "HOME="+outside+"/home", "TMPDIR="+outside+"/tmp",
				"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
			)
			return errors.Join(os.MkdirAll(outside+"/tmp", 0o755), os.MkdirAll(outside+"/home", 0o755))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"assay": cmdAssay, "tests": cmdTests, "replace": cmdReplace},
	}
}

// assay EXIT ARGS... runs the binary and checks its exit code.
func cmdAssay(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec("assay", args[1:]...)
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exited.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

// tests NAME=OUTCOME... checks that the last JSON report has just these tests.
func cmdTests(ts *testscript.TestScript, _ bool, args []string) {
	var e envelope
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &e))
	want := map[string]string{}
	for _, arg := range args {
		name, outcome, _ := strings.Cut(arg, "=")
		want[name] = outcome
	}
	if got := e.outcomes(); !maps.Equal(got, want) {
		ts.Fatalf("got %v, want %v", got, want)
	}
}

// replace FILE OLD NEW edits a file.
func cmdReplace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
}

func TestServers(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "psql")
	needProgram(t, "redis-server")
	testscript.Run(t, scriptParams("testdata/servers"))
}
