package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/assay-build/assay/sandbox"
)

// A command runs, and the sandbox says which files it read. The program must
// call [sandbox.Init] first in its main function.
func Example() {
	top, err := os.MkdirTemp("", "example")
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(top) }()
	scratch, workspace := filepath.Join(top, "scratch"), filepath.Join(top, "workspace")
	if err := errors.Join(
		os.Mkdir(scratch, 0o755), os.Mkdir(workspace, 0o755),
		os.WriteFile(filepath.Join(workspace, "used.txt"), []byte("hello\n"), 0o644),
		os.WriteFile(filepath.Join(workspace, "unused.txt"), []byte("goodbye\n"), 0o644),
	); err != nil {
		log.Panic(err)
	}

	box, err := sandbox.Open(sandbox.Namespaces, scratch)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = box.Close() }()
	outcome, err := box.Run(context.Background(), sandbox.Command{
		Args: []string{"/bin/cat", "used.txt"}, Dir: workspace, Workspace: workspace, Output: os.Stdout,
	})
	if err != nil {
		log.Panic(err)
	}
	for _, access := range outcome.Accesses {
		if filepath.Dir(access.Path) == workspace && access.Ops&sandbox.Read != 0 {
			fmt.Println("it read", filepath.Base(access.Path))
		}
	}
	// Output:
	// hello
	// it read used.txt
}
