// Package programs finds the machine's PostgreSQL programs, and says what they
// are without starting a server.
package programs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/stamp"
)

// Bin is the folder that holds postgres and initdb, with links resolved.
type Bin string

// Path returns where one of the programs is.
func (b Bin) Path(program string) string { return filepath.Join(string(b), program) }

// layouts are where installers put programs that they keep off PATH.
var layouts = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/usr/libexec/postgresql*",
	"/usr/local/pgsql/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

// Find takes the setting, if there is one, or else searches. It runs a process
// only if a pg_config on PATH is the last hope.
func Find(setting string) (Bin, error) {
	if setting != "" {
		if bin, ok := first(setting); ok {
			return bin, nil
		}
		return "", event.Errorf(problem.Missing, "%s does not hold the programs postgres and initdb", setting).
			WithHelp("Set `programs` under [postgres] in assay.toml to the folder that `pg_config --bindir` prints.")
	}
	folders := filepath.SplitList(os.Getenv("PATH"))
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		folders = append(folders, filepath.Join(prefix, "bin"))
	}
	if bin, ok := first(folders...); ok {
		return bin, nil
	}
	for _, layout := range layouts {
		if bin, ok := first(newestFirst(layout)...); ok {
			return bin, nil
		}
	}
	if bin, ok := first(askConfig()); ok {
		return bin, nil
	}
	return "", event.Errorf(problem.Missing, "PostgreSQL's server programs (postgres, initdb) were not found").
		WithHelp("Install them (`apt install postgresql`, `brew install postgresql`), set `programs` under [postgres] " +
			"in assay.toml to their folder, or set ASSAY_TEST_DATABASE_URL to a running server.")
}

// first returns the first installation that some folders lead to. It follows a
// link to postgres, since its siblings are beside the real file.
func first(folders ...string) (Bin, bool) {
	for _, folder := range folders {
		path := filepath.Join(folder, "postgres")
		if !filepath.IsAbs(folder) || !runnable(path) {
			continue
		}
		path, err := filepath.EvalSymlinks(path)
		if bin := Bin(filepath.Dir(path)); err == nil && runnable(bin.Path("postgres")) && runnable(bin.Path("initdb")) {
			return bin, true
		}
	}
	return "", false
}

func runnable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func newestFirst(pattern string) []string {
	folders, _ := filepath.Glob(pattern) // The patterns are well formed.
	number := func(folder string) int {
		rest := folder[max(strings.IndexByte(pattern, '*'), 0):]
		return Major(strings.TrimLeft(rest, "@-"))
	}
	slices.SortStableFunc(folders, func(a, b string) int { return cmp.Compare(number(b), number(a)) })
	return folders
}

// Major returns the number that starts a version such as "15.4 (Debian)".
func Major(version string) int {
	major, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])
	return major
}

// askConfig passes over the system's own pg_config. It comes with the client
// library alone and could only name one of the layouts, yet every run on a
// machine without a server would pay for it.
func askConfig() string {
	path, err := exec.LookPath("pg_config")
	if err != nil || path == "/usr/bin/pg_config" || path == "/bin/pg_config" {
		return ""
	}
	out, _ := exec.Command(path, "--bindir").Output() // No answer names no folder.
	return strings.TrimSpace(string(out))
}

// Oldest is the first major version that can force a drop.
const Oldest = 13

// Description is what a test can tell of an installation.
type Description struct {
	// Version is such as "15.4 (Debian 15.4-1)".
	Version string
	// Extensions covers the names and versions of those that can be created.
	Extensions cas.Digest
	// Folders are where the server reads its own files.
	Folders []string
}

// Supported says what to do about a server that is too old.
func Supported(version string) error {
	if Major(version) >= Oldest {
		return nil
	}
	return event.Errorf(problem.Missing, "PostgreSQL %s is too old", version).
		WithHelp(fmt.Sprintf("Use version %d or later.", Oldest))
}

// Describe asks the programs once, and keeps their answers in the folder memo
// until postgres is replaced.
func (b Bin) Describe(ctx context.Context, memo string) (Description, error) {
	info, err := os.Stat(b.Path("postgres"))
	if err != nil {
		return Description{}, err
	}
	state := stamp.Of(info)
	path := filepath.Join(memo, "programs-"+cas.Join(string(b)).String()[:16])
	seal := func(answers string) string { return cas.Join(fmt.Sprint(state), answers).String() }
	stored, _ := os.ReadFile(path) // An absent or damaged memo lacks its seal.
	sealed, answers, _ := strings.Cut(string(stored), "\n")
	if sealed != seal(answers) {
		settled := state.Before(time.Now())
		if answers, err = b.ask(ctx); err != nil {
			return Description{}, err
		}
		if settled && os.MkdirAll(memo, 0o700) == nil {
			_ = os.WriteFile(path, []byte(seal(answers)+"\n"+answers), 0o600)
		}
	}
	lines := strings.Split(answers, "\n")
	d := Description{Version: lines[0], Folders: append(lines[1:], filepath.Dir(string(b)))}
	// Each version of an extension has a script that is named after it.
	var names []string
	entries, _ := os.ReadDir(filepath.Join(d.Folders[0], "extension"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	d.Extensions = cas.Join(names...)
	return d, Supported(d.Version)
}

// ask returns the version, the folder of shared files and that of libraries.
func (b Bin) ask(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, b.Path("postgres"), "--version").CombinedOutput()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	_, version, ok := strings.Cut(string(out), "(PostgreSQL) ")
	if err != nil || !ok {
		return "", event.Errorf(problem.Missing, "%s --version did not give a version: %s", b.Path("postgres"), strings.TrimSpace(string(out))).
			WithHelp("Install PostgreSQL again, or set `programs` under [postgres] in assay.toml to another installation.")
	}
	version, _, _ = strings.Cut(version, "\n")
	out, err = exec.CommandContext(ctx, b.Path("pg_config"), "--sharedir", "--pkglibdir").Output()
	if err != nil {
		out = []byte(b.guessShared(Major(version)))
	}
	return version + "\n" + strings.TrimSpace(string(out)), ctx.Err()
}

// guessShared serves installations that package pg_config apart.
func (b Bin) guessShared(major int) string {
	share := filepath.Join(filepath.Dir(string(b)), "share")
	for _, folder := range []string{
		filepath.Join(share, "postgresql"), filepath.Join(share, "pgsql"), share,
		fmt.Sprint("/usr/share/postgresql/", major), fmt.Sprint("/usr/share/postgresql", major),
	} {
		if _, err := os.Stat(filepath.Join(folder, "postgres.bki")); err == nil {
			return folder
		}
	}
	return share
}
