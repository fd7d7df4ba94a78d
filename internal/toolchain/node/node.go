// Package node adapts jest, vitest, mocha, eslint, tsc, npm and pnpm. The test
// runners are driven from inside by the files in driver, which give one kind of
// report and keep a runner's search for test files out of each file's trace.
package node

import "github.com/assay-build/assay/internal/toolchain"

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
		Runners:     []toolchain.Runner{vitest.adapter(), jest.adapter(), mocha.adapter()},
		Checkers: []toolchain.Checker{
			{Tool: toolchain.Tool{Name: "eslint", Cmd: "npx eslint .", Detect: detectESLint}, Check: checkESLint},
			{Tool: toolchain.Tool{Name: "tsc", Cmd: "npx tsc --noEmit", Detect: detectTSC}, Check: checkTSC},
		},
		Builders: []toolchain.Builder{pnpm.adapter(), npm.adapter()},
	}
}
