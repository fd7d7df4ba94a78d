// Package config reads assay.toml, the optional file at a workspace's root,
// and merges its rules into the settings of one test. It is strict: whatever it
// does not understand is an error with a line, never a setting quietly ignored.
package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/assay-build/assay/internal/event"
)

// Name is the file's name at the workspace's root.
const Name = "assay.toml"

const sizeLimit = 1 << 20

// Config is a valid assay.toml. The zero Config is that of a workspace with none.
type Config struct {
	Test     Test
	Postgres Postgres
	Services map[string]Service
	Fakes    map[string]Fake
	Mail     Mail
	Actions  map[string]Action
	Remote   Remote
}

// Test is the [test] section.
type Test struct {
	Env     map[string]string
	PassEnv []string
	// Tools lists the test runners to use. It is nil for all that are detected.
	Tools []string
	// PlainBuild leaves compiling, vetting and linking to the go command.
	PlainBuild bool
	// Rules starts with those of the suites.
	Rules    []Rule
	Commands []Command
}

// Rule is one [[test.rule]]. A nil or empty field leaves the setting as it was.
type Rule struct {
	Line int
	// Match is a target relative to the workspace's root. Empty means every test.
	Match string
	// Name narrows Match by the test's name. It is nil if absent.
	Name *regexp.Regexp

	// Process is "test", "package" or "subtest": what gets a process of its own.
	Process                                        string
	PackageKeys, Quarantine                        *bool
	Network, Cache, Sandbox, MayNotStart, Postgres *bool
	Kind                                           string
	Timeout, MaxAge                                time.Duration
	Clock                                          *time.Time
	Env                                            map[string]string
	PassEnv, Needs                                 []string
	// Suite is nil unless the rule is that of a [suite.NAME] section.
	Suite *Suite
}

// Postgres is the [postgres] section. At most one of Migrations and Migrate is set.
type Postgres struct {
	// Line is 0 if the section is absent.
	Line       int
	Migrations string
	Migrate    []string
	Seed       []string
	Database   string
	Programs   string
	Ports      []int
	// Clock says that now() follows a test's clock.
	Clock bool
	// Settings are the server's, with their names in lower case.
	Settings map[string]string
}

// Service is one [service.NAME] section. It has a port and a command.
type Service struct {
	Line int
	Port int
	Run  []string
}

// Load reads the file in root. A missing file is the zero Config. An error is an
// event.Diagnostic, and never repeats the value of a variable.
func Load(root string) (Config, error) {
	data, err := read(filepath.Join(root, Name))
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, nil
	}
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return Config{}, invalid(0, "cannot read %s: %v", Name, err).WithHelp("Make it a readable file, or remove it.")
	}
	return parse(data)
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, sizeLimit+1))
}

func parse(data []byte) (Config, error) {
	if len(data) > sizeLimit {
		return Config{}, invalid(0, "%s is larger than 1 MiB", Name).WithHelp("Check that it is the right file.")
	}
	// UTF-16 without a byte order mark is valid UTF-8, but for its NULs.
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return Config{}, invalid(0, "%s is not UTF-8 text: it may be UTF-16 or another encoding", Name).
			WithHelp("Save it as UTF-8.")
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	document, err := parseDocument(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return Config{}, err
	}
	var c Config
	if err := c.keys().decode(document, ""); err != nil {
		return Config{}, err
	}
	if err := c.checkMail(); err != nil {
		return Config{}, err
	}
	if err := c.checkActions(); err != nil {
		return Config{}, err
	}
	return c, nil
}

func invalid(line int, format string, args ...any) event.Diagnostic {
	return event.Errorf(event.ConfigInvalid, format, args...).At(Name, line)
}
