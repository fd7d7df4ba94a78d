package reapi

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Action is a command with its inputs.
type Action struct {
	Args []string
	// Input is the root of a Merkle tree.
	Input    Digest
	Outputs  []string
	Platform map[string]string
	Timeout  time.Duration
	// Salt sets the action apart from those that are otherwise the same.
	Salt       []byte
	DoNotCache bool
}

// Encode returns the Action and Command messages in canonical form. Outputs
// and platform are given both where version 2.0 reads them and where later ones do.
func (a Action) Encode() (action, command Blob) {
	var platform *repb.Platform
	if len(a.Platform) > 0 {
		platform = &repb.Platform{}
	}
	for _, name := range slices.Sorted(maps.Keys(a.Platform)) {
		platform.Properties = append(platform.Properties, &repb.Platform_Property{
			Name: strings.ToValidUTF8(name, "?"), Value: strings.ToValidUTF8(a.Platform[name], "?"),
		})
	}
	outputs := slices.Sorted(slices.Values(a.Outputs))
	command = NewBlob(marshal(&repb.Command{Arguments: a.Args, OutputPaths: outputs, OutputFiles: outputs, Platform: platform}))
	message := &repb.Action{
		CommandDigest: command.Digest.message(), InputRootDigest: a.Input.message(), DoNotCache: a.DoNotCache, Salt: a.Salt, Platform: platform,
	}
	if a.Timeout != 0 {
		message.Timeout = durationpb.New(a.Timeout)
	}
	return NewBlob(marshal(message)), command
}

// Files gives the blob of each output of an action, by its path.
type Files map[string]Digest

func outputFiles(result *repb.ActionResult) Files {
	files := Files{}
	for _, file := range result.GetOutputFiles() {
		if d, ok := parseDigest(file.GetDigest()); ok {
			files[file.GetPath()] = d
		}
	}
	return files
}

// Result returns an action's outputs from the action cache, or nil if it is not there.
func (c *Client) Result(ctx context.Context, action Digest) (Files, error) {
	result, err := unary(ctx, c, c.cache, repb.NewActionCacheClient(c.cache).GetActionResult,
		&repb.GetActionResultRequest{InstanceName: c.instance, ActionDigest: action.message()})
	if hasCode(err, codes.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return outputFiles(result), nil
}

// SetResult updates the action cache. The action, its command and the files
// must have been uploaded.
func (c *Client) SetResult(ctx context.Context, action Digest, files Files) error {
	// Some servers refuse a result that is empty, so it names a worker.
	result := &repb.ActionResult{ExecutionMetadata: &repb.ExecutedActionMetadata{Worker: "assay"}}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		result.OutputFiles = append(result.OutputFiles, &repb.OutputFile{Path: path, Digest: files[path].message()})
	}
	_, err := unary(ctx, c, c.cache, repb.NewActionCacheClient(c.cache).UpdateActionResult,
		&repb.UpdateActionResultRequest{InstanceName: c.instance, ActionDigest: action.message(), ActionResult: result})
	return err
}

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
