// Package executor says what it means to run an action, and schedules actions
// over the machine's cores. An executor returns raw output, paths and files;
// the toolchain that formed the action interprets them.
package executor

import (
	"context"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/sandbox"
)

// Folder stands, in an action's Args and Env, for the action's own folder, which holds
// its program, Files and Folders and nothing else.
const Folder = "{action_folder}"

// SurveyMark names the action's sandbox.Command.SurveyMark, in its folder.
const SurveyMark = "survey"

// Executor runs actions: local.Executor on this machine, and remote.Executor on a cluster.
type Executor interface {
	// Run runs one action. An error says that it could not be run, or that ctx
	// ended: how the program itself fared is in the outcome.
	Run(context.Context, Action) (Outcome, error)
}

// Action is one run of a program.
type Action struct {
	// Program is run from the action's folder, under the same base name. If it is
	// empty, Args starts with the path of a program that is installed.
	Program string
	Args    []string
	Dir     string
	Env     []string
	Timeout time.Duration

	// Files are made in the action's folder, each as that many zero bytes, and
	// come back in the Outcome. One with a negative size is left for the action to make.
	Files map[string]int64
	// Given files are made there too.
	Given map[string][]byte
	// Folders are made there too, empty.
	Folders []string
	// Marker starts the framing lines of a Go test binary. When long output is cut
	// they are kept, and so is the text of the tests that did not pass.
	Marker byte

	// These mean what they do in sandbox.Command.
	Readable, Shared        []string
	Network, WriteWorkspace bool
	StandIns                bool
}

// Outcome is what an action did.
type Outcome struct {
	sandbox.Outcome
	Started time.Time
	// Output lacks Omitted bytes from its middle.
	Output  []byte
	Omitted int64
	Files   map[string][]byte
	// Program is what the action did to its own program. It is not among the
	// Accesses.
	Program sandbox.Access
	// Digests is nil unless it ran on another machine. It then holds what Digests gave there.
	Digests map[string]cas.Digest
}

// Digests returns, by name, the digest of each aspect of some accesses that a trace may hold.
func Digests(files *graph.Files, accesses []sandbox.Access) map[string]cas.Digest {
	digests := map[string]cas.Digest{}
	for _, a := range accesses {
		for _, aspect := range []graph.Aspect{graph.Status, graph.ModTime, graph.Content} {
			if name := files.Name(aspect, a.Path); aspect != graph.Content || a.Ops != sandbox.Stat {
				digests[name] = files.File(name).Digest
			}
		}
	}
	return digests
}
