package python

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

const listingStep = "pytest --collect-only"

// listing is what pytest finds without importing a test.
type listing struct {
	// Ignored lists what the project's settings and hooks leave out.
	Files, Ignored []string
	// Skipped says that a conftest.py skipped its folder.
	Skipped bool
	// Folders has the names that pytest's start-up looks for in some folders.
	// A unit is told them, so that no other new file there reruns it.
	Folders map[string][]string
}

// noDatabase stands in for a test's database, whose address settings often read
// as they are imported. Nothing listens there.
func noDatabase() []toolchain.Variable {
	const url = "postgresql:///none?host=" + toolchain.Folder
	return []toolchain.Variable{
		{Name: "DATABASE_URL", Value: url}, {Name: "TEST_DATABASE_URL", Value: url}, {Name: "PGHOST", Value: toolchain.Folder},
		{Name: "PGPORT", Value: "5432"}, {Name: "PGUSER", Value: "none"}, {Name: "PGPASSWORD"}, {Name: "PGDATABASE", Value: "none"},
	}
}

func wantedServer(outcome toolchain.Outcome) bool {
	return outcome.ExitCode > 0 && bytes.Contains(bytes.ToLower(outcome.Output), []byte("connect"))
}

// list finds pytest's files. A listing has no servers, so where a conftest.py may
// have missed one, the files are listed without, and each finds out for itself.
func (r runner) list(ctx context.Context, steps toolchain.Steps, python interpreter) (found listing, err error) {
	var o order
	for _, dir := range r.project.Nested {
		o.Nested = append(o.Nested, r.relative(dir))
	}
	try := func(into *listing, args ...string) (toolchain.Outcome, bool, error) {
		c := r.command(o, args)
		c.Env = slices.Concat(c.Env, noDatabase())
		outcome, err := steps.Run(ctx, toolchain.Step{Name: listingStep, Command: c, Sound: func(outcome toolchain.Outcome) bool {
			return outcome.ExitCode == 0 || wantedServer(outcome)
		}})
		return outcome, err == nil && outcome.ExitCode == 0 && json.Unmarshal(outcome.Files[reportFile], into) == nil, err
	}
	outcome, ok, err := try(&found)
	if found.Skipped || wantedServer(outcome) {
		var plain listing
		if _, listed, _ := try(&plain, "--noconftest"); listed { // Else the first answer stands.
			plain.Files = slices.Compact(slices.Sorted(slices.Values(append(plain.Files, found.Files...))))
			return plain, nil
		}
	}
	switch {
	case ok || err != nil:
		return found, err
	case outcome.ExitCode == notInstalled:
		return found, toolchain.Missing("pytest 7 or later", r.project, python.howToInstall(r.project, "pytest"))
	}
	return found, toolchain.Broken(event.BuildFailed, listingStep, outcome)
}
