package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/assay-build/assay/executor/remote/internal/stage"
	"github.com/assay-build/assay/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	TakeOver(func(ctx context.Context, _ stage.Manifest, root string, _ []string) ([]byte, error) {
		box, err := sandbox.Open(sandbox.Namespaces, "scratch")
		if err != nil {
			return nil, err
		}
		out := bytes.NewBufferString(string(box.Level()) + " ")
		_, err = box.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", "cd data && pwd"}, Dir: root, Workspace: root, Output: out})
		return out.Bytes(), errors.Join(err, box.Close())
	})
	os.Exit(m.Run())
}

// serve returns the sandbox's level and the folder that a command ran in.
func serve(t *testing.T, root string, user *syscall.Credential) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "assay-worker-test") // TMPDIR may be closed to the other user.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	program, err := os.ReadFile("/proc/self/exe")
	manifest := stage.Manifest{
		Root: root, Timeout: time.Minute, Entries: []stage.Entry{{Path: ".", Mode: fs.ModeDir | 0o755}, {Path: "data", Mode: fs.ModeDir | 0o755}},
	}
	err = errors.Join(err, os.WriteFile(dir+"/manifest", manifest.Encode(), 0o644), os.WriteFile(dir+"/program", program, 0o755),
		os.Mkdir(dir+"/scratch", 0o777), os.Chmod(dir+"/scratch", 0o777), os.Chmod(dir, 0o777))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("./program", Argument)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, &syscall.SysProcAttr{Credential: user}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	sealed, _ := os.ReadFile(filepath.Join(dir, Output))
	answer, _ := stage.Unseal(sealed)
	return strings.TrimSpace(string(answer))
}

func TestWorkspaceAppearsAtTheClientsPath(t *testing.T) {
	users := []*syscall.Credential{nil}
	// The root of a user namespace, as under Bazel, may have no other user to become.
	nobody := exec.Command("true")
	if nobody.SysProcAttr = (&syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}); nobody.Run() == nil {
		users = append(users, nobody.SysProcAttr.Credential)
	}
	for _, user := range users {
		if exec.Command("unshare", "-Urm", "true").Run() != nil || !strings.HasPrefix(serve(t, "/", user), "namespaces") {
			if os.Getenv("CI") == "true" {
				t.Fatal("this machine lacks user namespaces")
			}
			t.Skip("this machine lacks user namespaces")
		}
		for _, root := range []string{"/assay-absent/a/shop", "/usr/assay-absent/shop", "/tmp/assay-absent/shop", "/usr/share"} {
			if got, want := serve(t, root, user), fmt.Sprintf("namespaces %s/data", root); got != want {
				t.Errorf("as %v: got %q, want %q", user, got, want)
			}
			if _, err := os.Stat(root + "/data"); err == nil {
				t.Errorf("%s shows outside the namespace", root)
			}
		}
	}
}
