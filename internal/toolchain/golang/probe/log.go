package probe

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/sandbox"
)

const (
	// LogName is the file in which a binary's processes record what they use, where no observer does.
	LogName = "uses"
	// TestLogName is the one that package testing writes. It misses start-up and child processes.
	TestLogName = "assay.testlog"

	recordLimit = 250_000
)

// NewLog returns the first content of a log. What lies in the private folder is left out of it.
func NewLog(private string) []byte { return []byte("p" + private + "\x00") }

// Log is what the processes of a binary told package os to do, from their first initialiser on.
type Log struct {
	// Accesses are as an observer would give them, but know of no writes.
	Accesses []sandbox.Access
	// Program is what they did to the binary itself.
	Program sandbox.Access
	// Variables were looked up once the tests had begun, and EarlyVariables before.
	Variables, EarlyVariables []string
	// Spawned says that they started another program, and Moved that one changed its working folder.
	Spawned, Moved bool
	// Partial says that they may have used more paths through package os.
	Partial bool
}

// ReadLog reads the log of the binary with some base name. Each record is a letter, a text and a zero byte.
func ReadLog(data []byte, hits Hits, binary string) Log {
	log := Log{Program: sandbox.Access{Execs: 1}, Partial: hits.Processes() == 0 || hits[lostSlot] != 0 || len(data) == 0}
	paths, private := map[string]sandbox.Access{}, ""
	for record := range strings.SplitSeq(string(data), "\x00") {
		if record == "" {
			continue
		}
		kind, path := record[0], filepath.Clean(record[1:])
		own := filepath.Base(path) == binary && strings.HasPrefix(path, private)
		switch {
		case kind == 'p':
			private = path + "/"
		case kind == 't': // The tests begin.
			log.Variables, log.EarlyVariables = nil, append(log.EarlyVariables, log.Variables...)
		case kind == 'c':
			log.Moved = true
		case kind == 'e':
			log.Variables = append(log.Variables, record[1:])
		case kind == 'x' && own:
			log.Program.Execs++
		case kind == 'h' && own:
			log.Program.Ops, log.Program.Reads = sandbox.Read, log.Program.Reads+1
		case kind == 'h': // A private file with another name, which may be in the workspace.
			log.Partial = true
		default:
			log.Spawned = log.Spawned || kind == 'x'
			if !strings.HasPrefix(path, private) {
				addPath(paths, kind, path)
			}
		}
	}
	log.Accesses = slices.SortedFunc(maps.Values(paths), func(a, b sandbox.Access) int { return cmp.Compare(a.Path, b.Path) })
	return log
}

// addPath leaves out devices, and whatever lies below a path that was missing: the test made that itself.
func addPath(paths map[string]sandbox.Access, kind byte, path string) {
	for dir := path; dir != filepath.Dir(dir) && dir != "/dev/shm"; dir = filepath.Dir(dir) {
		if paths[dir].Missing || dir == "/dev" || dir == "/proc" || dir == "/sys" {
			return
		}
	}
	a, known := paths[path]
	a.Path, a.Missing = path, !known && kind == 'm'
	a.Ops |= sandbox.Stat | map[byte]sandbox.Op{'r': sandbox.Read, 'x': sandbox.Exec}[kind]
	paths[path] = a
}
