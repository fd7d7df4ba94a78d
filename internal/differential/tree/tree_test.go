package tree

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func wantOnDisk(t *testing.T, dir string, want Tree) {
	t.Helper()
	got, err := Read(dir)
	if err != nil || !maps.Equal(got.entries, want.entries) {
		t.Fatalf("got %v (%v), want %v", got, err, want)
	}
}

func TestWriteUndoesWhatATestDid(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	want := Tree{}.With("a/b.txt", "b").With("c.txt", "c").With("d.txt", "d").With("e/f.txt", "f")
	want.entries["link"] = entry{os.ModeSymlink, "c.txt"}
	in := func(name string) string { return filepath.Join(dir, name) }
	err := errors.Join(
		want.Write(dir),
		os.WriteFile(in("c.txt"), []byte("x"), 0o644), os.Chmod(in("d.txt"), 0o755),
		os.MkdirAll(in("new/deep"), 0o755), os.Remove(in("a/b.txt")),
		os.RemoveAll(in("e")), os.Symlink(outside, in("e")),
		os.Remove(in("link")), os.Symlink("d.txt", in("link")),
		want.Write(dir))
	if err != nil {
		t.Fatal(err)
	}
	wantOnDisk(t, dir, want)
	wantOnDisk(t, outside, Tree{})
}

func TestOnlyASaveByRenameReplacesTheFile(t *testing.T) {
	for how, keeps := range map[Save]bool{InPlace: true, ByRename: false} {
		dir, want := t.TempDir(), Tree{}.With("f", "new")
		first := Tree{}.With("f", "old").Write(dir)
		before, second := os.Stat(filepath.Join(dir, "f"))
		third := want.Save(dir, how)
		after, fourth := os.Stat(filepath.Join(dir, "f"))
		if err := errors.Join(first, second, third, fourth); err != nil || os.SameFile(before, after) != keeps {
			t.Errorf("%s: want the same file to be %t (%v)", how, keeps, err)
		}
		wantOnDisk(t, dir, want)
	}
}

func TestGitAppliesAPatch(t *testing.T) {
	from := Tree{}.With("same", "s\n").With("changed", "1\n2\n3").With("gone", "g\n").With("empty", "")
	to := from.With("changed", "1\n4\n3\n").Without("gone").Without("empty").With("new/file", "n\n")
	dir, patch := t.TempDir(), filepath.Join(t.TempDir(), "patch")
	if err := errors.Join(from.Write(dir), os.WriteFile(patch, []byte(Patch(from, to)), 0o644)); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "git", "-C", dir, "apply", patch).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	wantOnDisk(t, dir, to)
}
