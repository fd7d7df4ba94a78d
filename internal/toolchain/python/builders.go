package python

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

func buildUv(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	uv := findInterpreter(p, "uv").program("uv")
	if uv == "" {
		return nil, toolchain.Missing("uv", p, "Run `pipx install uv`, or install it with your system's package manager.")
	}
	if packaged(p.Dir).Strength != toolchain.None {
		return distribute(ctx, steps, p, "uv build", uv, "build", "--out-dir", "dist")
	}
	if err := install(ctx, steps, p, "uv sync", uv, "sync"); err != nil {
		return nil, err
	}
	return findInterpreter(p, "uv").artifacts(), nil
}

func buildPip(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	python := findInterpreter(p, "")
	if python.path == "" {
		return nil, toolchain.Missing("Python", p, installPython)
	}
	if packaged(p.Dir).Strength != toolchain.None || (sign{"pyproject.toml", "project"}).in(p.Dir) {
		return distribute(ctx, steps, p, "pip wheel", python.path, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ".")
	}
	if err := install(ctx, steps, p, "pip install", python.path, "-m", "pip", "install", "--require-virtualenv", "-r", "requirements.txt"); err != nil {
		return nil, err
	}
	return python.artifacts(), nil
}

// artifacts is the product of installing a project's dependencies.
func (i interpreter) artifacts() []string {
	if i.environment == "" {
		return nil
	}
	return []string{i.environment}
}

// install runs a step that may fetch packages, if only the project's build backend.
func install(ctx context.Context, steps toolchain.Steps, p toolchain.Project, name string, args ...string) error {
	outcome, err := adapter.Install(ctx, steps, name, p.Dir, args...)
	if outcome.ExitCode != 0 && bytes.HasSuffix(bytes.TrimSpace(outcome.Output), []byte(": No module named pip")) {
		return toolchain.Missing("pip", p, "Run `"+args[0]+" -m ensurepip`.")
	}
	return err
}

// distribute returns the wheels and archives that a step wrote to dist.
func distribute(ctx context.Context, steps toolchain.Steps, p toolchain.Project, name string, args ...string) ([]string, error) {
	look := func() map[string]stamp.Stamp {
		stamps := map[string]stamp.Stamp{}
		for _, path := range children(filepath.Join(p.Dir, "dist"), "") {
			if info, err := os.Stat(path); err == nil && slices.Contains([]string{".whl", ".gz"}, filepath.Ext(path)) {
				stamps[path] = stamp.Of(info)
			}
		}
		return stamps
	}
	before := look()
	if err := install(ctx, steps, p, name, args...); err != nil {
		return nil, err
	}
	made := look()
	maps.DeleteFunc(made, func(path string, s stamp.Stamp) bool { return before[path] == s })
	return slices.Sorted(maps.Keys(made)), nil
}
