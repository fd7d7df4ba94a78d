package reapi

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/assay-build/assay/executor/remote/internal/rpc"
	"github.com/assay-build/assay/executor/remote/internal/wire"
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
	var platform, cmd wire.Message
	for _, name := range slices.Sorted(maps.Keys(a.Platform)) {
		platform = platform.Add(1, wire.Message{}.AddText(1, name).AddText(2, a.Platform[name]))
	}
	add := func(field int, list []string) {
		for _, item := range list {
			cmd = cmd.Add(field, []byte(item))
		}
	}
	outputs := slices.Sorted(slices.Values(a.Outputs))
	add(1, a.Args)
	add(3, outputs)
	cmd = cmd.AddText(5, string(platform))
	add(7, outputs)
	command = NewBlob(cmd)

	timeout := wire.Message{}.AddInt(1, int64(a.Timeout/time.Second)).AddInt(2, int64(a.Timeout%time.Second))
	return NewBlob(wire.Message{}.Add(1, command.Digest.encode()).Add(2, a.Input.encode()).
		AddText(6, string(timeout)).AddBool(7, a.DoNotCache).AddText(9, string(a.Salt)).AddText(10, string(platform))), command
}

// Files gives the blob of each output of an action, by its path.
type Files map[string]Digest

func decodeFiles(result wire.Message) Files {
	files := Files{}
	for file := range result.All(2) {
		if d, ok := decodeDigest(file.Get(2)); ok {
			files[file.Text(1)] = d
		}
	}
	return files
}

// Result returns an action's outputs from the action cache, or nil if it is not there.
func (c *Client) Result(ctx context.Context, action Digest) (Files, error) {
	result, err := c.call(ctx, c.cache, "ActionCache/GetActionResult", c.request().Add(2, action.encode()))
	if rpc.CodeOf(err) == rpc.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return decodeFiles(result), nil
}

// SetResult updates the action cache. The action, its command and the files
// must have been uploaded.
func (c *Client) SetResult(ctx context.Context, action Digest, files Files) error {
	var result wire.Message
	for _, path := range slices.Sorted(maps.Keys(files)) {
		result = result.Add(2, wire.Message{}.AddText(1, path).Add(2, files[path].encode()))
	}
	// Some servers refuse a result that is empty, so it names a worker.
	result = result.Add(9, wire.Message{}.AddText(1, "assay"))
	_, err := c.call(ctx, c.cache, "ActionCache/UpdateActionResult", c.request().Add(2, action.encode()).Add(3, result))
	return err
}
