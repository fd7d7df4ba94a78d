package node

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/sandbox"
)

// manager is a package manager.
type manager struct {
	name, help string
	// signs are the names of files that only it keeps, and record is where in
	// node_modules it notes what it installed.
	signs  []string
	record string
	// install are the arguments that install packages, and buildAll those that build every member of a workspace.
	install, buildAll []string
}

var (
	npm = manager{
		name: "npm", help: installNode, signs: []string{"package-lock.json", "npm-shrinkwrap.json"}, record: ".package-lock.json",
		install: []string{"install", "--no-save", "--no-audit", "--no-fund"}, buildAll: []string{"run", "build", "--workspaces", "--if-present"},
	}
	pnpm = manager{
		name: "pnpm", help: "Run `npm install --global pnpm`.", signs: []string{"pnpm-lock.yaml", "pnpm-workspace.yaml"}, record: ".modules.yaml",
		install: []string{"install"}, buildAll: []string{"--recursive", "--if-present", "run", "build"},
	}
)

func (m manager) tool() toolchain.Builder {
	return toolchain.Builder{Tool: toolchain.Tool{Name: m.name, Cmd: m.name + " run build", Detect: m.detect}, Build: m.build}
}

// declaredManager names the package manager that a folder's files show, and the file.
func declaredManager(dir string) (string, toolchain.Clue) {
	if name, _, _ := strings.Cut(readManifest(dir).PackageManager, "@"); name != "" {
		return name, configured(manifestFile)
	}
	for _, m := range []manager{pnpm, npm, {name: "yarn", signs: []string{"yarn.lock"}}, {name: "bun", signs: []string{"bun.lock", "bun.lockb"}}} {
		if file := first(dir, m.signs...); file != "" {
			return m.name, toolchain.Clue{Strength: toolchain.LockFile, File: file}
		}
	}
	return "", toolchain.Clue{}
}

func managerOf(p toolchain.Project) string {
	for _, dir := range adapter.UpTo(p.Root, p.Dir) {
		if name, _ := declaredManager(dir); name != "" {
			return name
		}
	}
	return npm.name
}

func hasMembers(dir string) bool {
	return readManifest(dir).fields["workspaces"] != nil || adapter.Exists(dir, "pnpm-workspace.yaml")
}

func (m manager) detect(p toolchain.Project) toolchain.Clue {
	name, evidence := declaredManager(p.Dir)
	switch {
	case !adapter.Exists(p.Dir, manifestFile):
	case evidence.Strength != toolchain.LockFile && first(p.Dir, slices.Concat(npm.signs, pnpm.signs)...) == "" && slices.ContainsFunc(adapter.UpTo(p.Root, p.Dir)[1:], hasMembers):
		// It is built from its workspace's root.
	case name == m.name:
		return evidence
	case name == "" && m.name == npm.name && (readManifest(p.Dir).Scripts["build"] != "" || hasMembers(p.Dir)):
		return toolchain.Clue{Strength: toolchain.Layout, File: manifestFile}
	}
	return toolchain.Clue{}
}

func (m manager) build(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	own := readManifest(p.Dir)
	if own.err != nil {
		return nil, own.err
	}
	if _, err := exec.LookPath(m.name); err != nil {
		return nil, toolchain.Missing(m.name, p, m.help)
	}
	if hasMembers(p.Dir) || len(own.Dependencies)+len(own.DevDependencies)+len(own.OptionalDependencies) > 0 {
		if err := m.installPackages(ctx, steps, p); err != nil {
			return nil, err
		}
	}
	args := []string{"run", "build"}
	if own.Scripts["build"] == "" {
		if args = m.buildAll; !hasMembers(p.Dir) {
			return nil, nil
		}
	}
	outcome, err := adapter.Succeed(ctx, steps, toolchain.Step{Name: m.name + " run build", Command: m.scriptCommand(p, args), Writes: true})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(outcome.Written, func(path string) bool {
		return strings.Contains(strings.TrimPrefix(path, p.Root), "/"+modules+"/") || filepath.Ext(path) == ".tsbuildinfo"
	}), nil
}

func (m manager) scriptCommand(p toolchain.Project, args []string) toolchain.Command {
	c := command(p)
	c.Args = slices.Concat([]string{m.name}, args)
	// Each of these would reach for the network.
	c.Env = append(c.Env,
		toolchain.Variable{Name: "npm_config_update_notifier", Value: "false"},
		toolchain.Variable{Name: "COREPACK_ENABLE_NETWORK", Value: "0"})
	if m.name == pnpm.name {
		c.Env = append(c.Env, toolchain.Variable{Name: "npm_config_manage_package_manager_versions", Value: "false"})
	}
	cache, _ := os.UserCacheDir() // Without one, corepack has nothing there.
	if home := cmp.Or(os.Getenv("COREPACK_HOME"), filepath.Join(cache, "node", "corepack")); adapter.Exists(home) {
		c.Env, c.Readable = append(c.Env, toolchain.Variable{Name: "COREPACK_HOME", Value: home, Incidental: true}), append(c.Readable, home)
	}
	// Bundlers and tsc skip the files that they take to be unchanged.
	c.Weigh = func(a sandbox.Access) toolchain.Weight {
		if weigh(a) == toolchain.Unused {
			return toolchain.Unused
		}
		return toolchain.AsRead
	}
	return c
}

// installPackages does nothing while the manifests, the lock file and the
// manager's record are as the last installation left them.
func (m manager) installPackages(ctx context.Context, steps toolchain.Steps, p toolchain.Project) error {
	name := m.name + " install"
	dir, err := steps.Folder(name + " " + p.Dir)
	if err != nil {
		return err
	}
	note := filepath.Join(dir, "installed")
	if last, err := os.ReadFile(note); err == nil && string(last) == m.installed(p) {
		return nil
	}
	if _, err := adapter.Install(ctx, steps, name, p.Dir, slices.Concat([]string{m.name}, m.install)...); err != nil {
		return err
	}
	return os.WriteFile(note, []byte(m.installed(p)), 0o600)
}

// installed is a digest of what is asked for and what is there.
func (m manager) installed(p toolchain.Project) string {
	files := []string{filepath.Join(p.Dir, modules, m.record), filepath.Join(p.Dir, ".npmrc"), filepath.Join(p.Dir, manifestFile)}
	for _, name := range m.signs {
		files = append(files, filepath.Join(p.Dir, name))
	}
	if hasMembers(p.Dir) {
		all := ownFiles(p.Dir, func(dir string) bool { return filepath.Base(dir) == "dist" })
		files = append(files, slices.DeleteFunc(all, func(path string) bool { return filepath.Base(path) != manifestFile })...)
	}
	var parts []string
	for _, path := range files {
		data, _ := os.ReadFile(path) // One that is missing counts as empty.
		parts = append(parts, path, string(data))
		if filepath.Base(path) == manifestFile {
			parts = append(parts, first(filepath.Dir(path), modules))
		}
	}
	return cas.Join(parts...).String()
}
