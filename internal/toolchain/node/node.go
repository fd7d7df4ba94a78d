// Package node adapts jest, vitest, mocha, node --test, bun test, eslint, tsc, npm and pnpm. The test
// runners are driven from inside by the files in driver, which give one kind of
// report and keep a runner's search for test files out of each file's trace.
package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// Ecosystem returns the tools of JavaScript and TypeScript.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{
		Name:    "node",
		Markers: []string{manifestFile},
		LockFiles: []string{
			"package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", "bun.lock", "bun.lockb", "deno.lock",
			".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "patches/*.patch",
		},
		Manifests: []string{manifestFile}, Foreign: []string{"node_modules"}, Installed: []string{"/node_modules/"},
		Homes:       map[string]string{"FNM_DIR": ".local/share/fnm", "NVM_DIR": ".nvm", "VOLTA_HOME": ".volta"},
		VariableUse: `env(?:\.get\(|\[|\.)\s*["']?NAME|["']NAME["'] in process\.env`,
		Runners:     []toolchain.Runner{vitest.tool(vitest.units), jest.tool(jest.units), mocha.tool(mocha.units), builtin.tool(builtinUnits), bun.tool(bunUnits), wholeScript},
		Omissions:   omissions,
		Checkers: []toolchain.Checker{
			{Tool: toolchain.Tool{Name: "eslint", Cmd: "npx eslint .", Detect: detectESLint}, Check: checkESLint},
			{Tool: toolchain.Tool{Name: "tsc", Cmd: "npx tsc --noEmit", Detect: adapter.ConfiguredBy(tsconfig)}, Check: checkTSC},
		},
		Builders: []toolchain.Builder{pnpm.tool(), npm.tool()},
	}
}

const (
	manifestFile = "package.json"
	modules      = "node_modules"
)

// manifest is a package.json.
type manifest struct {
	Name, PackageManager                                string
	Scripts                                             map[string]string
	Dependencies, DevDependencies, OptionalDependencies map[string]string
	// fields has every top-level key, since tools keep their settings under their own.
	fields map[string]json.RawMessage
	// err says that the file is there, and is not JSON.
	err error
}

func readManifest(dir string) (m manifest) {
	path := filepath.Join(dir, manifestFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m
	} else if data = bytes.TrimPrefix(data, []byte("\ufeff")); err == nil {
		err = json.Unmarshal(data, &m.fields)
	}
	if err != nil {
		return manifest{err: event.Errorf(event.BuildFailed, "package.json cannot be read: %v", err).At(path, 0)}
	}
	_ = json.Unmarshal(data, &m) // A field of another type is left empty, as npm leaves it.
	return m
}

func (m manifest) depends(name string) bool {
	return m.Dependencies[name] != "" || m.DevDependencies[name] != "" || m.OptionalDependencies[name] != ""
}

// first returns the first of some patterns' matches among a folder's names, or "".
func first(dir string, patterns ...string) string {
	entries, _ := os.ReadDir(dir) // Then it has none.
	for _, pattern := range patterns {
		for _, entry := range entries {
			if ok, _ := filepath.Match(pattern, entry.Name()); ok {
				return entry.Name()
			}
		}
	}
	return ""
}

// ownFiles lists the files below a folder, but for hidden folders, other people's
// code and the folders that skip names.
func ownFiles(dir string, skip func(path string) bool) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == dir:
		case !entry.IsDir():
			files = append(files, path)
		case entry.Name()[0] == '.' || slices.Contains([]string{modules, "bower_components", "vendor"}, entry.Name()) || skip(path):
			return fs.SkipDir
		}
		return nil //nolint:nilerr // A folder that cannot be read has no files.
	})
	return files
}

func configured(file string) toolchain.Clue {
	return toolchain.Clue{Strength: toolchain.Configuration, File: file}
}
