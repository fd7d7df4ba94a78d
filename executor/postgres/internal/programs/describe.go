package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/stamp"
)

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
