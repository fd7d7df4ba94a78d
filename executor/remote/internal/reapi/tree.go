package reapi

import (
	"maps"
	"slices"
	"strings"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
)

// Tree is a folder of an action's inputs. The zero Tree is empty.
type Tree struct {
	files   map[string]treeFile
	folders map[string]*Tree
}

type treeFile struct {
	blob       Blob
	executable bool
}

// Add puts a file at a slash-separated path.
func (t *Tree) Add(path string, blob Blob, executable bool) {
	if t.files == nil {
		t.files, t.folders = map[string]treeFile{}, map[string]*Tree{}
	}
	name, rest, nested := strings.Cut(path, "/")
	if !nested {
		t.files[name] = treeFile{blob, executable}
		return
	}
	if t.folders[name] == nil {
		t.folders[name] = &Tree{}
	}
	t.folders[name].Add(rest, blob, executable)
}

// Encode returns the root of the Merkle tree, and every blob in it.
func (t *Tree) Encode() (root Digest, blobs []Blob) {
	directory := &repb.Directory{}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		file := t.files[name]
		directory.Files = append(directory.Files, &repb.FileNode{Name: name, Digest: file.blob.Digest.message(), IsExecutable: file.executable})
		blobs = append(blobs, file.blob)
	}
	for _, name := range slices.Sorted(maps.Keys(t.folders)) {
		digest, below := t.folders[name].Encode()
		directory.Directories = append(directory.Directories, &repb.DirectoryNode{Name: name, Digest: digest.message()})
		blobs = append(blobs, below...)
	}
	own := NewBlob(marshal(directory))
	return own.Digest, append(blobs, own)
}
