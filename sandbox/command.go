// Package sandbox runs one process tree in isolation and says what it read.
// It knows nothing of tests. It keeps a command honest about its inputs; it
// is not a boundary against hostile code.
package sandbox

import (
	"io"
	"net"
	"net/netip"
	"os"
	"time"
)

// Level is how much isolation and observation a command gets.
type Level string

// The levels, strongest first.
const (
	// Namespaces isolates files, processes and the network, and observes reads.
	Namespaces Level = "namespaces"
	// Observed gives private scratch folders and observes reads.
	Observed Level = "observed"
	// None gives private scratch folders and observes nothing.
	None Level = "none"
)

// Command is one process tree to run. Every path is absolute, with symbolic
// links resolved, and means the same inside the sandbox as outside.
type Command struct {
	// Args holds the program's path and its arguments.
	Args []string
	// Dir is the working folder.
	Dir string
	// Env is the whole environment. The sandbox adds private HOME and TMPDIR
	// folders unless Env sets those names.
	Env []string
	// Workspace is the folder that the command sees copy-on-write.
	Workspace string
	// WriteWorkspace lets writes reach the real workspace.
	WriteWorkspace bool
	// Readable lists paths that stay visible, read-only and observed, although
	// they lie in a folder that the sandbox hides. Missing ones are ignored.
	Readable []string
	// Shared lists folders that are visible and really writable, such as a
	// build cache. Missing ones are ignored. Accesses in them are not reported,
	// except to the paths in Watch.
	Shared []string
	// Watch lists files in Shared folders whose accesses are reported.
	Watch []string
	// SurveyMark is a missing file in a Shared folder. The tree looks it up to
	// begin a survey, and again to end it.
	SurveyMark string
	// Network gives the command the host's network and Unix sockets.
	Network bool
	// StandIns gives it the same host name, users, groups and name service on every
	// machine. It has no effect with Network, or below level Namespaces.
	StandIns bool
	// Endpoints are opened in the command's own network before it starts. They
	// need level Namespaces, and their ports need Network off.
	Endpoints []Endpoint
	// Reachable lists host:port addresses and Unix sockets on the host that
	// count as the command's own where it shares the host's network.
	Reachable []string
	// Server runs a long-lived program for the caller: nothing is observed, and
	// root is given another uid, as database servers demand.
	Server bool
	// Timeout ends the whole tree. Zero means no limit.
	Timeout time.Duration
	// Output receives standard output and standard error as one stream.
	Output io.Writer
	// Streams, if not nil, gives its standard files in the place of Output. Nothing is
	// then observed. Terminal says that the first is a new terminal, for it to control.
	Streams  func() (input, output, errors *os.File) `json:"-"`
	Terminal bool
}

// Endpoint is a server that the caller provides inside a command's sandbox.
type Endpoint struct {
	// Ports are listened on at the IPv4 and IPv6 loopback addresses.
	Ports []int
	// Address, if set, is the one address in 127.0.0.0/8 that takes their place.
	Address netip.Addr
	// Names are host names that resolve to Address, with or without Command.StandIns.
	Names []string
	// Sockets are paths of Unix sockets, in the private /tmp or /run.
	Sockets []string
	// Serve is called on a goroutine of its own for each connection, and
	// closes it. No call begins after Run has returned.
	Serve func(net.Conn) `json:"-"`
}

// Op is a set of ways in which a path was used.
type Op uint8

// The ways to use a path.
const (
	// Stat is any use that learns whether the path exists, or its metadata.
	Stat Op = 1 << iota
	// Read is a use that can learn a file's content or a link's text.
	Read
	// List reads a folder's entries.
	List
	// Exec runs the file, as a program, an interpreter or a loader.
	Exec
	// Write creates, changes or removes the path.
	Write
)

// Access is what a process tree did to one path. Only the last element of
// Path can be a symbolic link: each link that was followed is an Access of its
// own. A lookup that failed is reported as the whole path, or as its first
// missing element if the call would have created something.
type Access struct {
	Path string
	Ops  Op
	// Missing says that nothing was there when the path was first used.
	// Nothing below a missing path is reported.
	Missing bool
	// Surveyed says that every use fell in a survey, in which a tool looks at
	// many files only to learn which there are.
	Surveyed bool
	// SurveyOps are those of Ops that fell only in surveys.
	SurveyOps Op
	// Reads counts the attempts to read the path, and Execs those to run one in Command.Watch.
	Execs, Reads int
	// By has bit i set if Outcome.Programs[i] used it. A bit beyond that list stands for any other program.
	By uint64
	// Queried says that some program asked for its status by name, rather than through a descriptor.
	Queried bool
}

// Dial is an address that the tree connected or sent to.
type Dial struct {
	// Address is host:port, or a Unix socket's path.
	Address string
	// Own says that the tree itself had bound that address. Dials to
	// Command.Endpoints and Command.Reachable are not listed.
	Own bool
	// Blocked says that the sandbox kept the tree from reaching it. A Dial
	// that is neither Own nor Blocked may have reached an outside server.
	Blocked bool
}

// Outcome is how a command ended and what it was seen to do. At level None
// only the first four fields are set.
type Outcome struct {
	// ExitCode is the first process's status, or -1 if a signal ended it.
	ExitCode int
	// Signal names that signal, such as "SIGKILL".
	Signal   string
	TimedOut bool
	Duration time.Duration

	// Accesses is sorted by path. It leaves out the command's private folders,
	// devices, /proc and /sys.
	Accesses []Access
	// Hidden lists a few host paths that the tree looked for in vain because
	// the sandbox hides them or keeps them read-only.
	Hidden []string
	// Dials lists distinct addresses, up to a small limit for each combination
	// of Own and Blocked.
	Dials []Dial
	// Listened says that the tree listened on a socket.
	Listened bool
	// Spawned says that the tree started a program besides the first.
	Spawned bool
	// Programs lists up to 63 of those that used a path. The first is the command's own.
	Programs []string
	// StoodIn says that the tree read a file that Command.StandIns or Endpoint.Names had replaced.
	StoodIn bool
	// Leaked counts the processes that outlived the first and were killed.
	Leaked int
	// Unobserved, if not empty, says why Accesses may be incomplete.
	Unobserved string
	// Turns says what the tree did before each lookup of Command.SurveyMark with TurnSuffix
	// added. Each such lookup starts the record anew, so the fields above tell only of the last turn.
	Turns []Outcome
}

// TurnSuffix names the mark that ends a turn: see Outcome.Turns.
const TurnSuffix = ".turn"
