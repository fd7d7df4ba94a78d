package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// These are Bazel's defaults.
const (
	helperTimeout   = 10 * time.Second
	credentialsLife = 30 * time.Minute
)

// askHelper runs a credential helper by Bazel's protocol: see github.com/EngFlow/credential-helper-spec.
// An error never repeats its standard output.
func (c *Cluster) askHelper(ctx context.Context, address string) (map[string][]string, time.Time, error) {
	program, err := c.settings.HelperFor(address)
	if program == "" {
		return nil, time.Now().Add(credentialsLife), err
	}
	limit := max(helperTimeout, c.settings.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not end in %s", limit))
	defer cancel()
	if _, host, ok := strings.Cut(address, "://"); ok {
		address = "https://" + strings.TrimSuffix(host, ":443") + "/" // Helpers get that scheme from Bazel, for gRPC too.
	}
	request, _ := json.Marshal(map[string]string{"uri": address}) // Strings always encode.
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, program, "get")
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = c.workspace.Root, bytes.NewReader(request), &said, time.Second
	out, err := cmd.Output()
	// An agent that it started may still hold its output open.
	if cmd.ProcessState == nil || !cmd.ProcessState.Success() {
		return nil, time.Time{}, fmt.Errorf("the credential helper %s failed: %w %s", program, cmp.Or(context.Cause(ctx), err), &said)
	}
	answer := struct {
		Headers map[string][]string
		Expires time.Time
	}{Expires: time.Now().Add(credentialsLife)}
	if json.Unmarshal(bytes.TrimPrefix(out, []byte("\uFEFF")), &answer) != nil {
		return nil, time.Time{}, fmt.Errorf(`the credential helper %s must print {"headers": {"NAME": ["VALUE"]}}, with any "expires" in RFC 3339`, program)
	}
	return answer.Headers, answer.Expires, nil
}
