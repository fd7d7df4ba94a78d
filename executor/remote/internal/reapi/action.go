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

func (c *client) Result(ctx context.Context, action Digest) (Files, error) {
	result, err := unary(ctx, c, c.cache, repb.NewActionCacheClient(c.cache).GetActionResult,
		&repb.GetActionResultRequest{InstanceName: c.instance, ActionDigest: action.message()})
	if hasCode(err, codes.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return outputFiles(result), nil
}

func (c *client) SetResult(ctx context.Context, action Digest, files Files) error {
	// Some servers refuse a result that is empty, so it names a worker.
	result := &repb.ActionResult{ExecutionMetadata: &repb.ExecutedActionMetadata{Worker: "assay"}}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		result.OutputFiles = append(result.OutputFiles, &repb.OutputFile{Path: path, Digest: files[path].message()})
	}
	_, err := unary(ctx, c, c.cache, repb.NewActionCacheClient(c.cache).UpdateActionResult,
		&repb.UpdateActionResultRequest{InstanceName: c.instance, ActionDigest: action.message(), ActionResult: result})
	return err
}
