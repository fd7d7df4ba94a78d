package python

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// sign is a file that configures a tool. With a section, the file must have that
// one or one below it.
type sign struct{ file, section string }

func (s sign) in(dir string) bool {
	if s.section == "" {
		return adapter.Exists(dir, s.file)
	}
	for line := range strings.Lines(adapter.Text(dir, s.file)) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "["); ok {
			rest, ok = strings.CutPrefix(strings.TrimLeft(rest, "[ "), s.section)
			if ok && strings.IndexAny(rest, "]. ") == 0 {
				return true
			}
		}
	}
	return false
}

// shown gives the first of some signs that a folder has.
func shown(dir string, strength toolchain.Strength, signs ...sign) toolchain.Clue {
	for _, s := range signs {
		if s.in(dir) {
			return toolchain.Clue{Strength: strength, File: s.file}
		}
	}
	return toolchain.Clue{}
}

// used looks for a tool's configuration, and then for its name among the dependencies.
func used(p toolchain.Project, tool string, signs ...sign) toolchain.Clue {
	if e := shown(p.Dir, toolchain.Configuration, signs...); e.Strength != toolchain.None {
		return e
	}
	named := adapter.Pattern(`(?m)^(\s*|[^#\n]*["']|deps\s*=\s*)` + tool + `\s*($|["'\[<>=~!;#])`)
	for _, file := range []string{
		"uv.lock", "poetry.lock", "pdm.lock", "Pipfile", "pyproject.toml", "requirements.txt", "requirements-dev.txt",
		"requirements-test.txt", "requirements_dev.txt", "dev-requirements.txt", "test-requirements.txt", "setup.cfg", "setup.py", "tox.ini",
	} {
		content := adapter.Text(p.Dir, file)
		if !strings.Contains(content, tool) {
			continue
		}
		if strings.HasSuffix(file, ".lock") {
			// A lock file also names what its packages need for their own development.
			if strings.Contains(content, "\nname = \""+tool+"\"") {
				return toolchain.Clue{Strength: toolchain.LockFile, File: file}
			}
			continue
		}
		if named().MatchString(content) {
			return toolchain.Clue{Strength: toolchain.LockFile, File: file}
		}
	}
	return toolchain.Clue{}
}

var pytestSigns = []sign{
	{"pytest.toml", ""}, {".pytest.toml", ""}, {"pytest.ini", ""}, {".pytest.ini", ""},
	{"pyproject.toml", "tool.pytest"}, {"tox.ini", "pytest"}, {"setup.cfg", "tool:pytest"},
}

func detectPytest(p toolchain.Project) toolchain.Clue {
	e := used(p, "pytest", append(slices.Clip(pytestSigns), sign{"conftest.py", ""}, sign{"tests/conftest.py", ""}, sign{"test/conftest.py", ""})...)
	if e.Strength != toolchain.None {
		return e
	}
	// Only pytest will do if unittest would overlook a test.
	files := testFiles(p)
	plain := unittestAmong(p, files).Strength != toolchain.None
	for _, file := range files {
		name := filepath.Base(file.path)
		if !strings.HasPrefix(name, "test_") && !strings.HasSuffix(name, "_test.py") || isSample(strings.TrimPrefix(file.path, p.Dir)) {
			continue
		}
		if content := adapter.Text(file.path); pytestStyle().MatchString(content) || !plain && strings.Contains(content, "def test") {
			return layout(p, file.path)
		}
	}
	return toolchain.Clue{}
}

func detectUnittest(p toolchain.Project) toolchain.Clue { return unittestAmong(p, testFiles(p)) }

func unittestAmong(p toolchain.Project, files []testFile) toolchain.Clue {
	for _, file := range files {
		if file.top == "" {
			continue
		}
		if content := adapter.Text(file.path); strings.Contains(content, "unittest") || strings.Contains(content, "TestCase") {
			return layout(p, file.path)
		}
	}
	return toolchain.Clue{}
}

func layout(p toolchain.Project, path string) toolchain.Clue {
	return toolchain.Clue{Strength: toolchain.Layout, File: strings.TrimPrefix(path, p.Dir+"/")}
}

func detectRuff(p toolchain.Project) toolchain.Clue {
	found := used(p, "ruff", sign{"ruff.toml", ""}, sign{".ruff.toml", ""}, sign{"pyproject.toml", "tool.ruff"})
	// A package that chose no checker gets ruff only where that is installed.
	if found.Strength == toolchain.None && findInterpreter(p, "ruff").program("ruff") != "" && !choseOtherChecker(p) {
		return shown(p.Dir, toolchain.Layout, distribution...)
	}
	return found
}

// choseOtherChecker reports whether a project lints with a tool that assay does not drive.
func choseOtherChecker(p toolchain.Project) bool {
	signs := []sign{{".flake8", ""}, {"setup.cfg", "flake8"}, {"tox.ini", "flake8"}, {".pylintrc", ""}, {"pylintrc", ""}, {"pyproject.toml", "tool.pylint"}}
	return shown(p.Dir, toolchain.Configuration, signs...).Strength != toolchain.None
}

// distribution holds the signs of a package that can be installed.
var distribution = []sign{{"pyproject.toml", "project"}, {"pyproject.toml", "tool.poetry"}, {"setup.py", ""}}

var mypySigns = []sign{{"mypy.ini", ""}, {".mypy.ini", ""}, {"pyproject.toml", "tool.mypy"}, {"setup.cfg", "mypy"}}

func detectMypy(p toolchain.Project) toolchain.Clue { return used(p, "mypy", mypySigns...) }

func detectPyright(p toolchain.Project) toolchain.Clue {
	return used(p, "pyright", sign{"pyrightconfig.json", ""}, sign{"pyproject.toml", "tool.pyright"})
}

func detectUv(p toolchain.Project) toolchain.Clue {
	if !adapter.Exists(p.Dir, "pyproject.toml") {
		return toolchain.Clue{}
	}
	return cmp.Or(
		shown(p.Dir, toolchain.Configuration, sign{"uv.toml", ""}, sign{"pyproject.toml", "tool.uv"}),
		shown(p.Dir, toolchain.LockFile, sign{"uv.lock", ""}),
	)
}

func detectPip(p toolchain.Project) toolchain.Clue {
	if e := cmp.Or(packaged(p.Dir), shown(p.Dir, toolchain.Layout, sign{"pyproject.toml", "project"})); e.Strength != toolchain.None {
		return e
	}
	// Requirements alone may be a documentation site's, and are never installed into the system.
	if ownEnvironment(p.Dir) != "" {
		return shown(p.Dir, toolchain.Layout, sign{"requirements.txt", ""})
	}
	return toolchain.Clue{}
}

// packaged gives the sign that a folder says how to make a wheel of it.
func packaged(dir string) toolchain.Clue {
	return shown(dir, toolchain.Layout, sign{"pyproject.toml", "build-system"}, sign{"setup.py", ""})
}

// isMember holds for a package that has some settings of its own, and for the
// examples and fixtures of a project, whose configuration says if they are tested.
// A folder that configures pytest for itself, and is no more than tests, stands alone.
func isMember(inner, outer toolchain.Project) bool {
	has := func(dir string, signs ...sign) bool {
		return shown(dir, toolchain.Layout, signs...).Strength != toolchain.None
	}
	accessory := slices.ContainsFunc(strings.Split(strings.TrimPrefix(inner.Dir, outer.Dir+"/"), "/"), func(name string) bool {
		return isTestFolder(name) || slices.Contains([]string{"doc", "docs", "example", "examples", "fixtures"}, name)
	})
	if has(inner.Dir, distribution...) {
		return accessory && has(outer.Dir, distribution...)
	}
	return (accessory || adapter.Exists(inner.Dir, initFile)) && !has(inner.Dir, pytestSigns...) && has(outer.Dir, slices.Concat(distribution, pytestSigns)...)
}
