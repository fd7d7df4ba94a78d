package e2e

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMake(t *testing.T) {
	needNamespaces(t)
	for _, program := range []string{"make", "cmake", "cc"} {
		needProgram(t, program)
	}
	testscript.Run(t, backdating(scriptParams("testdata/make")))
}

// backdating adds the command `backdate FILE OLD NEW`: an edit that keeps the modification time.
func backdating(params testscript.Params) testscript.Params {
	params.Cmds["backdate"] = func(ts *testscript.TestScript, negated bool, args []string) {
		info, err := os.Stat(ts.MkAbs(args[0]))
		ts.Check(err)
		cmdReplace(ts, negated, args)
		ts.Check(os.Chtimes(ts.MkAbs(args[0]), info.ModTime(), info.ModTime()))
	}
	return params
}
