package kept

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/internal/event"
)

// Restore loads a dump into a blank server of some version. It carries on after errors,
// since part of a database is worth a look. warning says what may be missing, and why.
func Restore(ctx context.Context, bin programs.Bin, version string, config *pgconn.Config, file string) (warning, err error) {
	complaints, err := run(ctx, config, io.Discard, bin.Path("psql"), "--no-psqlrc", "--quiet", "--file="+file)
	if err != nil {
		return nil, err
	}
	var refusals, extensions []string
	// Up to version 14 the server names an extension's file, and since then the extension.
	lacking := regexp.MustCompile(`extension "([^"]+)" is not available|control file ".*/([^/"]+)\.control"`)
	for line := range strings.Lines(complaints) {
		// Every dump creates the superuser again.
		if _, refusal, ok := strings.Cut(strings.TrimSpace(line), "ERROR:  "); ok && refusal != `role "`+server.Superuser+`" already exists` {
			refusals = append(refusals, refusal)
			if match := lacking.FindStringSubmatch(refusal); match != nil {
				extensions = append(extensions, match[1]+match[2])
			}
		}
	}
	const another = "`programs` under [postgres] in assay.toml to an installation "
	saved, here := savedBy(file), programs.Major(version)
	switch {
	case extensions != nil:
		slices.Sort(extensions)
		return event.Warnf(problem.Partial, "the kept database needs the extension %s, which PostgreSQL %d here lacks, so what uses it is missing",
			event.Some(slices.Compact(extensions)), here).WithHelp("Install it, or set " + another + "that has it."), nil
	case saved > here || saved != 0 && saved != here && refusals != nil:
		return event.Warnf(problem.Partial, "the kept database needs PostgreSQL %d and this is %d, so parts may be missing", saved, here).
			WithHelp(fmt.Sprintf("Set %sof version %d.", another, saved)), nil
	case refusals != nil:
		return event.Warnf(problem.Partial, "part of the kept database could not be loaded: %s", script.WithoutPasswords(refusals[0])).
			WithHelp("Its SQL is in " + file + "."), nil
	}
	return nil, nil
}

// savedBy returns the major version that a dump came from, or 0. Only the roles precede that line.
func savedBy(file string) int {
	in, err := os.Open(file)
	if err != nil {
		return 0
	}
	defer func() { _ = in.Close() }()
	start, _ := io.ReadAll(io.LimitReader(in, 1<<20)) // What was read will do.
	_, version, _ := bytes.Cut(start, []byte("\n-- Dumped from database version "))
	return programs.Major(string(version))
}
