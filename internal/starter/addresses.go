package starter

import (
	"bytes"
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/servers"
)

// Addresses are the ways, besides the usual ones, in which tests look for PostgreSQL.
type Addresses struct {
	// Variables get the address of each test's database.
	Variables []string `json:"variables,omitempty"`
	// Ports are spelled out in tests, with this machine as the host.
	Ports []int `json:"ports,omitempty"`
	// Emptied are variables of libpq's whose mere presence changes what the project's code
	// does, and that its tests do not need because they take a URL.
	Emptied []string `json:"emptied,omitempty"`
}

// findAddresses reads the test files. A variable counts if its name says that it is
// PostgreSQL's address, or if a script gives it such a URL.
func findAddresses(root fs.FS, files []string) (found Addresses) {
	var (
		isTest   = regexp.MustCompile(`(_test\.(go|py)|(^|/)(test_[^/]*|conftest)\.py|\.(test|spec)\.[cm]?[jt]s)$`)
		isScript = regexp.MustCompile(`(?i)((^|/)(makefile|justfile|taskfile\.ya?ml)|\.sh)$`)
		read     = regexp.MustCompile(`(?:(?:[Gg]etenv|LookupEnv|environ\.get)\(|environ\[)["']([A-Z][A-Z0-9_]*)["']|process\.env\.([A-Z][A-Z0-9_]*)`)
		given    = regexp.MustCompile(`([A-Z][A-Z0-9_]*)\s*[?:]?[=:]\s*["']?postgres(?:ql)?://`)
		named    = regexp.MustCompile(`(^|_)(POSTGRES|POSTGRESQL|PG|PGX)_(TEST_)?(DATABASE_|DB_)?(URL|URI|DSN|CONN|CONNECTION)(_STRING)?$`)
		// Clients take these two for unset when they are empty.
		switched = regexp.MustCompile(`Getenv\("(PGDATABASE|PGHOST)"\) != ""`)
		// Only an address that goes straight to a driver counts: tests of parsers hold many others.
		dialled = regexp.MustCompile(`(?:Open|Connect|connect|New|Pool|_engine)\([^()\n]*(?:\(\)[^()\n]*)?` +
			`(?:postgres(?:ql)?://(?:[^\s"'/]*@)?(?:localhost|127\.0\.0\.1):|host=(?:localhost|127\.0\.0\.1) [^"'\n]*\bport=)(\d+)`)
	)
	var asked, addresses, ports, switches []string
	for _, name := range files {
		script := isScript.MatchString(name) || path.Dir(name) == workflows
		if !script && path.Ext(name) != ".go" && !isTest.MatchString(name) {
			continue
		}
		text, _ := fs.ReadFile(root, name) // What cannot be read names nothing.
		switch {
		case script:
			addresses = append(addresses, captures(given, text)...)
		// Go's tests often leave connecting to a package of helpers.
		case isTest.MatchString(name) || bytes.Contains(text, []byte(`"testing"`)):
			asked, ports = append(asked, captures(read, text)...), append(ports, captures(dialled, text)...)
		default:
			switches = append(switches, captures(switched, text)...)
		}
	}
	for _, name := range asked {
		if !servers.Sets(name) && !strings.HasPrefix(name, "ASSAY_") && (named.MatchString(name) || slices.Contains(addresses, name)) {
			found.Variables = append(found.Variables, name)
		}
	}
	for _, text := range ports {
		// A port that does not resemble 5432 is more often one at which a test expects no answer.
		if port, _ := strconv.Atoi(text); port > 5432 && port <= 65535 && strings.Contains(text, "543") {
			found.Ports = append(found.Ports, port)
		}
	}
	if len(found.Variables) > 0 || slices.Contains(asked, "DATABASE_URL") || slices.Contains(asked, "TEST_DATABASE_URL") {
		// A test that asks for one might skip without it.
		found.Emptied = slices.DeleteFunc(switches, func(name string) bool { return slices.Contains(asked, name) })
	}
	return Addresses{distinct(found.Variables), distinct(found.Ports), distinct(found.Emptied)}
}

func distinct[T cmp.Ordered](list []T) []T { return slices.Compact(slices.Sorted(slices.Values(list))) }

func captures(pattern *regexp.Regexp, text []byte) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(string(text), -1) {
		found = append(found, strings.Join(match[1:], ""))
	}
	return found
}
