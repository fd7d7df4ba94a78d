// Package python adapts pytest, unittest, ruff, mypy, pyright, uv and pip. The
// test runners are driven from inside by the Python files in driver, which report
// each test as a line of JSON and keep byte code from hiding a source.
package python

import "github.com/assay-build/assay/internal/toolchain"

// Ecosystem returns Python's tools.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{
		Name: "python",
		Markers: []string{
			"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt", "Pipfile",
			"pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml",
			"ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", "pyrightconfig.json",
		},
		LockFiles: []string{
			"uv.lock", "poetry.lock", "pdm.lock", "pdm.*.lock", "pixi.lock", "Pipfile.lock", "pylock.toml", "pylock.*.toml",
			"*requirements*.txt", "*requirements*.in", "*requirements*.pip", "*requirements*.lock", "*constraints*.txt", "lock.txt", "*[._-]lock.txt",
			"*requirements*/*.txt", "*requirements*/*.in", "*requirements*/*.pip", "*requirements*/*/*.txt", "constraints/*.txt",
			"environment*.y*ml", "*conda-lock.y*ml",
		},
		Manifests: []string{"pyproject.toml", "setup.py", "setup.cfg", "pytest.ini"},
		Foreign:   []string{"site-packages"}, ForeignMarks: []string{"pyvenv.cfg", "conda-meta"}, Installed: []string{"/lib/python", "/.venv/"},
		Member: isMember, Omissions: omissions,
		Homes: map[string]string{"PYENV_ROOT": ".pyenv", "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python"}, Choices: []string{"PYENV_VERSION"},
		VariableUse: `(?:environ(?:\.get\(|\[)|getenv\()\s*["']?NAME|["']NAME["'] (?:not )?in os\.environ`,
		Runners: []toolchain.Runner{
			{Tool: toolchain.Tool{Name: "pytest", Cmd: "python -m pytest", Detect: detectPytest}, Units: pytestUnits},
			{Tool: toolchain.Tool{Name: "unittest", Cmd: "python -m unittest", Detect: detectUnittest}, Units: unittestUnits},
		},
		Checkers: []toolchain.Checker{
			{Tool: toolchain.Tool{Name: "ruff", Cmd: "ruff check", Detect: detectRuff}, Check: checkRuff},
			{Tool: toolchain.Tool{Name: "mypy", Cmd: "mypy .", Detect: detectMypy}, Check: checkMypy},
			{Tool: toolchain.Tool{Name: "pyright", Cmd: "pyright", Detect: detectPyright}, Check: checkPyright},
		},
		Builders: []toolchain.Builder{
			{Tool: toolchain.Tool{Name: "uv", Cmd: "uv build", Detect: detectUv}, Build: buildUv},
			{Tool: toolchain.Tool{Name: "pip", Cmd: "python -m pip wheel .", Detect: detectPip}, Build: buildPip},
		},
	}
}
