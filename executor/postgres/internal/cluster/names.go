package cluster

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/assay-build/assay/cas"
)

// The kinds of database that assay makes.
const (
	// ofRun is a clone, or a template under construction. It goes with its run.
	ofRun = "run"
	// ofTemplate is a finished template.
	ofTemplate = "template"
	// ofKept stays until the user cleans it.
	ofKept = "kept"
)

// name is a database's name, taken apart. The text ends in a checksum, which is
// how assay knows its own databases: unlike a comment, a name is there from the
// moment of creation, and nobody else arrives at one by chance.
type name struct {
	kind string
	// lock is the advisory lock that is held while the database is needed.
	lock   int64
	serial int64
}

func (n name) String() string {
	text := fmt.Sprintf("assay_%s_%016x_%d_", n.kind, n.lock, n.serial)
	return text + cas.Join(text).String()[:8]
}

func parseName(text string) (name, bool) {
	parts := strings.Split(text, "_")
	if len(parts) != 5 {
		return name{}, false
	}
	// What does not parse does not print as the same text either.
	lock, _ := strconv.ParseInt(parts[2], 16, 64)
	serial, _ := strconv.ParseInt(parts[3], 10, 64)
	n := name{parts[1], lock, serial}
	return n, n.String() == text
}
