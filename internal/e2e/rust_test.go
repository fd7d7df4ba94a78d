package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestRust(t *testing.T) {
	needNamespaces(t)
	for _, program := range []string{"cargo", "cargo-clippy", "git"} {
		needProgram(t, program)
	}
	params := backdating(scriptParams("testdata/rust"))
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("RUSTUP_HOME", cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup")))
		return setup(env)
	}
	testscript.Run(t, params)
}
