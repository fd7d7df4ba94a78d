package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/sandbox"
)

func TestNextActionFindsItsFolderAsNew(t *testing.T) {
	folder := func() string {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
	box, err := sandbox.Open(sandbox.Namespaces, folder())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = box.Close() }()
	e := Executor{Sandbox: box, Workspace: folder(), Scratch: folder()}
	program := filepath.Join(e.Scratch, "program")
	if err := os.WriteFile(program, []byte("#!/bin/sh\ncd \"${0%/*}\"; pwd; eval \"$1\""), 0o755); err != nil {
		t.Fatal(err)
	}
	run := func(script string) (path, rest string, outcome executor.Outcome) {
		outcome, err := e.Run(t.Context(), executor.Action{
			Program: program, Args: []string{script}, Dir: e.Workspace, Env: []string{"PATH=/usr/bin:/bin"},
			Files: map[string]int64{"zeros": 2, "unmade": -1}, Given: map[string][]byte{"given": []byte("text")}, Folders: []string{"folder"},
		})
		if err != nil || outcome.ExitCode != 0 {
			t.Fatalf("%s: %v\n%s", script, err, outcome.Output)
		}
		path, rest, _ = strings.Cut(string(outcome.Output), "\n")
		for _, a := range outcome.Accesses {
			if strings.HasPrefix(a.Path, e.Scratch) {
				t.Errorf("%s: its own folder is among the accesses: %+v", script, a)
			}
		}
		return path, rest, outcome
	}

	const survey = "ls -ld . | cut -c-10; ls -A . folder; cat given zeros"
	const want = "drwx------\n.:\nfolder\ngiven\nprogram\nzeros\n\nfolder:\ntext\x00\x00"
	for _, script := range []string{
		"echo new | tee zeros given unmade folder/file", "touch .other", "chmod 755 .", "rm zeros; mkdir -p zeros/deep", "rm program; mkdir program",
	} {
		first, _, _ := run(script)
		second, got, _ := run(survey)
		if got != want {
			t.Errorf("after %s, found %q", script, got)
		}
		if box.Level() == sandbox.Namespaces && first != second {
			t.Errorf("after %s, the folder is %s, not %s", script, second, first)
		}
	}
	if _, _, outcome := run("printf made > unmade"); string(outcome.Files["unmade"]) != "made" {
		t.Errorf("got %q", outcome.Files)
	}
}
