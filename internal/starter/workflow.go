package starter

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
)

const workflows = ".github/workflows"

// WorkflowPath returns where the workflow for the workspace at root goes: GitHub looks
// for it at the top of the repository.
func WorkflowPath(root string) string { return filepath.Join(repository(root), workflows, "assay.yml") }

func repository(root string) string {
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return root
}

// WriteWorkflow creates a workflow for GitHub Actions, and never replaces one. It
// installs the given version of assay, if that is a release.
func WriteWorkflow(root string, projects []event.Project, settings config.Config, version string) error {
	top := repository(root)
	below, err := filepath.Rel(top, root)
	if err != nil {
		return err
	}
	w := workflow{top: top, dir: filepath.ToSlash(below), projects: projects, settings: settings, version: "main"}
	if semver.IsValid(version) && semver.Prerelease(version) == "" && semver.Build(version) == "" {
		w.version = version
	}
	// GitHub would evaluate the one, and YAML cannot hold the other.
	if i := slices.IndexFunc(projects, func(p event.Project) bool { return strings.Contains(w.path(p.Dir), "${{") || !plain(w.path(p.Dir)) }); i >= 0 {
		return event.Errorf(event.UsageInvalid, "a workflow cannot name the folder %q", w.path(projects[i].Dir)).WithHelp("rename the folder")
	}
	w.postgres = settings.Postgres.Line > 0 || findDrivers(os.DirFS(root), projects).postgres
	_ = os.MkdirAll(filepath.Dir(WorkflowPath(root)), 0o777) // Creating the file tells.
	return create(WorkflowPath(root), w.text())
}

type workflow struct {
	// top is the repository, and dir the workspace's root from there.
	top, dir string
	projects []event.Project
	settings config.Config
	version  string
	postgres bool
}

// path leads from the top of the repository to a path in the workspace.
func (w workflow) path(parts ...string) string { return path.Join(w.dir, path.Join(parts...)) }

func (w workflow) has(dir, name string) bool { return exists(os.DirFS(w.top), w.path(dir, name)) }

func (w workflow) text() string {
	return strings.NewReplacer(
		"@SET_UP@\n", w.goStep()+w.dependencies()+w.servers(), "@DIR@", strconv.Quote(w.dir), "@VERSION@", w.version,
	).Replace(workflowText)
}

// goStep takes the project's own Go if it has one, since assay is installed with any.
func (w workflow) goStep() string {
	version := "go-version: stable"
	if i := slices.IndexFunc(w.projects, func(p event.Project) bool { return w.has(p.Dir, "go.mod") }); w.has(".", "go.work") {
		version = fmt.Sprintf("go-version-file: %q", w.path("go.work"))
	} else if i >= 0 {
		version = fmt.Sprintf("go-version-file: %q", w.path(w.projects[i].Dir, "go.mod"))
	}
	return "      - uses: actions/setup-go@v6\n        with:\n          " + version + "\n          cache: false\n"
}

// installer is how a project's dependencies are installed, if it has some file.
type installer struct{ file, action, command string }

const (
	setUpNode   = "      - uses: actions/setup-node@v6\n        with:\n          node-version: lts/*\n          package-manager-cache: false\n"
	setUpPython = "      - uses: actions/setup-python@v6\n        with:\n          python-version: \"3.x\"\n"
	inVenv      = "python -m venv .venv && .venv/bin/pip install "
)

// installers has the likeliest first for each action. Go and cargo fetch for themselves.
var installers = []installer{
	{"pnpm-lock.yaml", setUpNode, "npm install --global pnpm && pnpm install --frozen-lockfile"},
	{"yarn.lock", setUpNode, "corepack enable && yarn install --frozen-lockfile"},
	{"package-lock.json", setUpNode, "npm ci"},
	{"package.json", setUpNode, "npm install"},
	{"uv.lock", setUpPython, "pipx run uv sync --locked"},
	{"requirements-dev.txt", setUpPython, inVenv + "pytest -r requirements-dev.txt"},
	{"requirements.txt", setUpPython, inVenv + "pytest -r requirements.txt"},
	{"pyproject.toml", setUpPython, inVenv + "pytest -e ."},
	{"setup.py", setUpPython, inVenv + "pytest -e ."},
}

func (w workflow) dependencies() (steps string) {
	installed := map[string][]string{}
	for _, p := range w.projects {
		dir := path.Clean(p.Dir)
		for _, i := range installers {
			// A package without a lock file of its own is a member of the one above it.
			covered := slices.ContainsFunc(installed[i.action], func(outer string) bool {
				return outer == dir || !strings.Contains(i.file, "lock") && (outer == "." || strings.HasPrefix(dir, outer+"/"))
			})
			if covered || !w.has(dir, i.file) {
				continue
			}
			if installed[i.action] == nil {
				steps += i.action
			}
			installed[i.action] = append(installed[i.action], dir)
			steps += fmt.Sprintf("      - run: %s\n        working-directory: %q\n", i.command, w.path(dir))
		}
	}
	return steps
}

func (w workflow) servers() (steps string) {
	if w.postgres {
		steps = `      # assay starts its own servers, so it needs only the programs.
      - name: Install PostgreSQL
        run: |
          if ! ls /usr/lib/postgresql/*/bin/initdb; then
            sudo apt-get update
            sudo apt-get install --yes postgresql
          fi
`
	}
	for _, name := range slices.Sorted(maps.Keys(w.settings.Services)) {
		steps += fmt.Sprintf("      # Install %q here, for [service.%s].\n", w.settings.Services[name].Run[0], name)
	}
	return steps
}

const workflowText = `name: assay

on:
  push:
    branches: [main, master]
  pull_request:

permissions:
  contents: read

jobs:
  # Shards that divide the tests by different timings would leave some out. So one job
  # takes the file from the cache, and hands it to all.
  plan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/cache/restore@v5
        with:
          path: timings
          key: assay-timings-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: assay-timings-
      - run: mkdir -p timings && touch timings/timings.json
      - uses: actions/upload-artifact@v6
        with:
          name: timings
          path: timings
          overwrite: true

  test:
    needs: plan
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2] # For more shards, count further.
    steps:
      - uses: actions/checkout@v6
@SET_UP@
      - name: Allow the sandbox
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Restore assay's store and Go's caches
        id: restore
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cache/assay
            ~/.cache/go-build
            ~/go/pkg/mod
          key: assay-store-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: assay-store-${{ matrix.shard }}-
      - name: Install assay
        run: GOTOOLCHAIN=auto go install github.com/assay-build/assay/cmd/assay@@VERSION@
      - uses: actions/download-artifact@v7
        with:
          name: timings
          path: ${{ runner.temp }}
      - name: Test
        working-directory: @DIR@
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          mkdir "$RUNNER_TEMP/report"
          flags=(--shard "$SHARD" --junit "$RUNNER_TEMP/report/junit.xml")
          if [ -s "$RUNNER_TEMP/timings.json" ]; then
            flags+=(--timings "$RUNNER_TEMP/timings.json")
          fi
          assay test "${flags[@]}"
      - name: List the durations
        if: ${{ !cancelled() }}
        working-directory: @DIR@
        continue-on-error: true
        run: |
          assay list --json >"$RUNNER_TEMP/report/tests.json"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.shard }}
          path: ${{ runner.temp }}/report
          overwrite: true
      # What passed in a red run need not run again.
      - name: Save assay's store and Go's caches
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        uses: actions/cache/save@v5
        with:
          path: |
            ~/.cache/assay
            ~/.cache/go-build
            ~/go/pkg/mod
          key: ${{ steps.restore.outputs.cache-primary-key }}

  timings:
    needs: test
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: report-*
          path: reports
      - name: Join the shards' durations for the next run
        run: |
          mkdir timings
          find reports -name tests.json -exec cat {} + |
            jq --slurp '{command: "test", data: {tests: ([.[].data.tests[]? | select(.status != "")] | unique_by(.id))}}' >timings/timings.json
      - uses: actions/cache/save@v5
        with:
          path: timings
          key: assay-timings-${{ github.run_id }}-${{ github.run_attempt }}
`
