package graph

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/assay-build/assay/cas"
)

func TestWalkVisitsAClosureOnce(t *testing.T) {
	uses := map[string][]string{"a": {"b", "c"}, "b": {"a", "d"}, "c": {"d"}, "apart": {"a"}}
	g := New(func(name string) Node { return Node{Digest: cas.Join(name), Uses: uses[name]} })
	var visited []string
	g.Walk([]string{"a"}, func(name string, _ cas.Digest) { visited = append(visited, name) })
	if want := []string{"a", "b", "c", "d"}; !slices.Equal(visited, want) {
		t.Errorf("got %v, want %v", visited, want)
	}
}

func TestEachAspectCoversItsOwn(t *testing.T) {
	for _, c := range []struct {
		path, edit string
		changes    []Aspect
	}{
		{"file", "printf new > file", []Aspect{Content, ModTime}},
		{"file", "touch file", []Aspect{ModTime}},
		{"file", "chmod +x file", []Aspect{Status, Content, ModTime}},
		{"file", "rm file", []Aspect{Status, Content, ModTime}},
		{"link", "ln -sfn ./file link", []Aspect{Status, Content, ModTime}},
		{"link", "printf new > file", nil},
		{"dir", "touch dir/new", []Aspect{Content, ModTime}},
		{"absent/a/b", "mkdir -p absent/a", nil},
		{"absent/a/b", "touch absent", []Aspect{Status, Content, ModTime}},
	} {
		root := t.TempDir()
		look := func(command string) map[Aspect]cas.Digest {
			cmd := exec.Command("sh", "-c", command)
			if cmd.Dir = root; cmd.Run() != nil {
				t.Fatalf("%s failed", command)
			}
			files, digests := NewFiles(root, &cas.Memo{}), map[Aspect]cas.Digest{}
			for _, aspect := range []Aspect{Status, Content, ModTime} {
				digests[aspect] = files.File(files.Name(aspect, filepath.Join(root, c.path))).Digest
			}
			return digests
		}
		before := look("printf old > file; ln -s file link; mkdir dir; touch -t 200001010000 file dir")
		for aspect, digest := range look(c.edit) {
			if changed := digest != before[aspect]; changed != slices.Contains(c.changes, aspect) {
				t.Errorf("%s: the %s of %s changed: %t", c.edit, aspect, c.path, changed)
			}
		}
	}
}
