package gocmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/toolchain"
)

// Tools returns what lets a process in the sandbox use a module's go command. Its
// Inputs cover what that depends on, besides the files that it is seen to read.
func (t *Toolchain) Tools(env *Environment) environ.Tools {
	parts := []string{KeyVersion, env.Settings["GOVERSION"]}
	for _, tool := range []string{"compile", "link"} {
		parts = append(parts, t.Digest(filepath.Join(env.Settings["GOTOOLDIR"], tool)))
	}
	trusted := []string{RealPath(env.Settings["GOROOT"]), RealPath(env.Settings["GOMODCACHE"])}
	tools := environ.Tools{
		Variables: slices.Clip(env.variables()), Readable: trusted, Trusted: trusted,
		Inputs: []actions.Input{{Name: "the Go toolchain", Digest: cas.Join(parts...)}},
	}
	if cache := env.Settings["GOCACHE"]; filepath.IsAbs(cache) {
		tools.Shared = []string{RealPath(cache)}
	}
	return tools
}

// passedOn are the variables of the Go runtime and toolchain that reach a test
// if the user has set them.
var (
	passedOn = slices.Concat(TargetSettings, CgoSettings,
		strings.Fields(`GODEBUG GOTRACEBACK GOMAXPROCS GOGC GOMEMLIMIT GORACE GO111MODULE GOTOOLCHAIN`))
	passedOnIncidental = strings.Fields(`GOROOT GOWORK`)
)

// variables returns what the toolchain adds to a test's environment. With them,
// a go command that the test starts finds its caches despite the private HOME.
func (e *Environment) variables() []toolchain.Variable {
	path := filepath.Join(e.Settings["GOROOT"], "bin") + string(os.PathListSeparator) + os.Getenv("PATH")
	variables := []toolchain.Variable{{Name: "PATH", Value: path, Incidental: true}}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH"} {
		variables = append(variables, toolchain.Variable{Name: name, Value: e.Settings[name], Incidental: true})
	}
	for _, name := range slices.Concat(passedOn, passedOnIncidental) {
		value := os.Getenv(name)
		switch {
		case name == "GOFLAGS":
			value = e.Settings[name] // It may come from `go env -w`.
		case name == "GOWORK" && e.Alone:
			value = "off"
		}
		if value != "" {
			variables = append(variables, toolchain.Variable{Name: name, Value: value, Incidental: filepath.IsAbs(value) && slices.Contains(passedOnIncidental, name)})
		}
	}
	return variables
}
