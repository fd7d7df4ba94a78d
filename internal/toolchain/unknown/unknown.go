// Package unknown recognises projects whose test runners assay cannot drive, so
// that a run does not pass over them in silence.
package unknown

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// runner is shown by a project's manifest together with one of some folders of tests,
// or with a text in that manifest.
type runner struct{ manifest, folders, text, command string }

var runners = []runner{
	{manifest: "pom.xml", folders: "src/test", command: "mvn test"},
	{manifest: "build.gradle", folders: "src/test", command: "gradle test"},
	{manifest: "build.gradle.kts", folders: "src/test src/commonTest", command: "gradle test"},
	{manifest: "build.sbt", folders: "src/test", command: "sbt test"},
	{manifest: "project.clj", folders: "test", command: "lein test"},
	{manifest: "Gemfile", folders: "spec", command: "bundle exec rspec"},
	{manifest: "Rakefile", folders: "test", command: "rake test"},
	{manifest: "mix.exs", folders: "test", command: "mix test"},
	{manifest: "rebar.config", folders: "test", command: "rebar3 eunit"},
	{manifest: "composer.json", text: "phpunit", command: "vendor/bin/phpunit"},
	{manifest: "Package.swift", folders: "Tests", command: "swift test"},
	{manifest: "pubspec.yaml", folders: "test", command: "dart test"},
	{manifest: "deno.json", text: "deno test", command: "deno test"},
	{manifest: "build.zig", text: "addTest", command: "zig build test"},
	{manifest: "meson.build", text: "\ntest(", command: "meson test -C build"},
	{manifest: "CMakeLists.txt", text: "enable_testing(", command: "ctest --test-dir build"},
	{manifest: "CMakeLists.txt", text: "include(CTest)", command: "ctest --test-dir build"},
	{manifest: "cpanfile", folders: "t", command: "prove -l"},
	{manifest: "Makefile.PL", folders: "t", command: "prove -l"},
	{manifest: "stack.yaml", folders: "test", command: "stack test"},
	{manifest: "dune-project", folders: "test", command: "dune test"},
}

// Ecosystem has no tools.
func Ecosystem() toolchain.Ecosystem {
	e := toolchain.Ecosystem{Name: "unknown", Omissions: omissions}
	for _, r := range runners {
		e.Markers = append(e.Markers, r.manifest)
	}
	return e
}

func omissions(p toolchain.Project, running []string) []toolchain.Omission {
	if slices.Contains(running, "make") {
		return nil // Its recipe is taken to start them.
	}
	for _, r := range runners {
		if r.shownIn(p.Dir) {
			return []toolchain.Omission{{
				What: "assay cannot drive `" + r.command + "`, so this project's tests did not run",
				File: filepath.Join(p.Dir, r.manifest), Run: strings.Fields(r.command),
			}}
		}
	}
	return nil
}

func (r runner) shownIn(dir string) bool {
	if r.text != "" {
		return strings.Contains(adapter.Text(dir, r.manifest), r.text)
	}
	return adapter.Exists(dir, r.manifest) && slices.ContainsFunc(strings.Fields(r.folders), func(name string) bool { return adapter.Exists(dir, name) })
}
