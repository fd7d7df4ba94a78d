package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestPython(t *testing.T) {
	needNamespaces(t)
	for _, name := range []string{"pytest", "ruff", "mypy", "pyright", "uv"} {
		needProgram(t, name)
	}
	pytest, _ := exec.LookPath("pytest") // It was just found.
	pytest, err := filepath.EvalSymlinks(pytest)
	if err != nil {
		t.Fatal(err)
	}
	params := scriptParams("testdata/python")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		// The builds must not reach for an index.
		env.Vars = append(env.Vars, "PYTHON="+filepath.Join(filepath.Dir(pytest), "python3"), "PIP_NO_INDEX=1", "UV_OFFLINE=1")
		return setup(env)
	}
	testscript.Run(t, params)
}

func TestPythonDriversAreTypedAndClean(t *testing.T) {
	needProgram(t, "ruff")
	needProgram(t, "mypy")
	style := []string{"--isolated", "--no-cache", "--target-version=py37", "--line-length=140", "."}
	for _, args := range [][]string{
		append([]string{"ruff", "check", "--select=E,F,W,I,B,UP,SIM"}, style...),
		append([]string{"ruff", "format", "--diff"}, style...),
		{"mypy", "--strict", "--cache-dir=/dev/null", "."},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = "../toolchain/python/driver"
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %v\n%s", args, err, out)
		}
	}
}
