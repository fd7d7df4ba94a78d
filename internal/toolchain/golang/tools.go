package golang

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain"
)

// Tools is what lets a process in the sandbox use the go command of one module.
type Tools struct {
	env     *environment
	trusted func() []string
	input   func() actions.Input
}

// Tools returns those of the module in dir. It lists no package.
func (t *Toolchain) Tools(ctx context.Context, dir string) (*Tools, error) {
	return t.toolsUnder(ctx, dir, workFile(dir))
}

func (t *Toolchain) toolsUnder(ctx context.Context, dir, work string) (*Tools, error) {
	env, err := t.environment(ctx, dir, work)
	if err != nil {
		return nil, err
	}
	return &Tools{
		env: env,
		trusted: sync.OnceValue(func() []string {
			return []string{resolved(env.Settings["GOROOT"]), resolved(env.Settings["GOMODCACHE"])}
		}),
		input: sync.OnceValue(func() actions.Input {
			parts := []string{keyVersion, env.Settings["GOVERSION"]}
			for _, tool := range []string{"compile", "link"} {
				parts = append(parts, t.digest(filepath.Join(env.Settings["GOTOOLDIR"], tool)))
			}
			return actions.Input{Name: "the Go toolchain", Digest: cas.Join(parts...)}
		}),
	}, nil
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// ToolchainInputs covers what a go command that some program starts depends on,
// besides the files that it is seen to read.
func (t *Tools) ToolchainInputs() []actions.Input { return []actions.Input{t.input()} }

// Trusted lists the folders whose files are known by a version in the key.
func (t *Tools) Trusted() []string { return t.trusted() }

// Folders lists what a process that uses the toolchain must be able to read, and
// to write, even if it lies in the user's home.
func (t *Tools) Folders() (readable, shared []string) {
	if cache := t.env.Settings["GOCACHE"]; filepath.IsAbs(cache) {
		shared = []string{resolved(cache)}
	}
	return slices.Clone(t.Trusted()), shared
}

// passedOn are the variables of the Go runtime and toolchain that reach a test
// if the user has set them.
var (
	passedOn = slices.Concat(targetSettings, cgoSettings,
		strings.Fields(`GODEBUG GOTRACEBACK GOMAXPROCS GOGC GOMEMLIMIT GORACE GO111MODULE GOTOOLCHAIN`))
	passedOnIncidental = strings.Fields(`GOROOT GOWORK`)
)

// Variables returns what the toolchain adds to a test's environment. With them,
// a go command that the test starts finds its caches despite the private HOME.
func (t *Tools) Variables() []toolchain.Variable {
	env := t.env
	path := filepath.Join(env.Settings["GOROOT"], "bin") + string(os.PathListSeparator) + os.Getenv("PATH")
	variables := []toolchain.Variable{{Name: "PATH", Value: path, Incidental: true}}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH"} {
		variables = append(variables, toolchain.Variable{Name: name, Value: env.Settings[name], Incidental: true})
	}
	for _, name := range slices.Concat(passedOn, passedOnIncidental) {
		value := os.Getenv(name)
		switch {
		case name == "GOFLAGS":
			value = env.Settings[name] // It may come from `go env -w`.
		case name == "GOWORK" && env.Alone:
			value = "off"
		}
		if value != "" {
			variables = append(variables, toolchain.Variable{Name: name, Value: value, Incidental: filepath.IsAbs(value) && slices.Contains(passedOnIncidental, name)})
		}
	}
	return variables
}
