package python

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

const initFile = "__init__.py"

var (
	pytestStyle = adapter.Pattern(`(?m)^((async )?def test|class Test\w*(\((object)?\))?:|(import|from) pytest\b)`)
	// unittest.loader.VALID_MODULE_NAME, with its default pattern.
	testModule = adapter.Pattern(`^test[\pL\pN_]*\.py$`)
	testLike   = adapter.Pattern(`(^test[_-].*|_tests?)\.py$`)
	loadsTests = adapter.Pattern(`(?m)^\s*(def load_tests\b|load_tests\s*=|from .* import .*\bload_tests\b)`)
)

// testFile is a file that may hold tests.
type testFile struct {
	path string
	// top is the folder that unittest's discovery imports it from, or "" if
	// discovery does not find it.
	top string
	// whole says that it loads all the tests of its package.
	whole bool
	// unnamed says that only its folder suggests tests.
	unnamed bool
}

func isTestFolder(name string) bool { return name == "tests" || name == "test" }

// testFiles looks in a project's folder, its packages and its folders of tests.
// Helper scripts elsewhere are no sign of tests.
func testFiles(p toolchain.Project) []testFile {
	var files []testFile
	var walk func(dir, top string, inTests bool)
	walk = func(dir, top string, inTests bool) {
		if top != "" && top != dir {
			path := filepath.Join(dir, initFile)
			content := adapter.Text(path)
			if loadsTests().MatchString(content) {
				files = append(files, testFile{path: path, top: top, whole: true})
				return
			}
			if strings.Contains(content, "TestCase") || inTests && strings.Contains(content, "import") {
				files = append(files, testFile{path: path, top: top})
			}
		}
		entries, _ := os.ReadDir(dir) // The runner could not list it either.
		for _, entry := range entries {
			name, path := entry.Name(), filepath.Join(dir, entry.Name())
			switch {
			case testModule().MatchString(name):
				files = append(files, testFile{path: path, top: top})
			case testLike().MatchString(name):
				files = append(files, testFile{path: path})
			case inTests && strings.HasSuffix(name, ".py") && name != "conftest.py" && name != initFile:
				files = append(files, testFile{path: path, unnamed: true})
			case entry.Type().IsRegular() || name[0] == '.' || name == "__pycache__" || slices.Contains(p.Nested, path):
			case adapter.Exists(path, initFile):
				walk(path, top, inTests || isTestFolder(name))
			case !inTests && !isTestFolder(name) && (dir != p.Dir || name != "src"):
			case !entry.IsDir() || name == "node_modules" || name == "testdata" || adapter.Exists(path, "pyvenv.cfg"):
			case inTests && (top != dir || isSample(name)):
				// Discovery enters only the packages of a package.
				walk(path, "", true)
			default:
				// As `python -m unittest discover -s FOLDER` would.
				walk(path, path, name != "src")
			}
		}
	}
	walk(p.Dir, p.Dir, false)
	return files
}

// holdsTests is stricter with a file whose name does not say so, which may only
// hold a base class for others.
func (f testFile) holdsTests() bool {
	content := adapter.Text(f.path)
	if f.unnamed {
		return strings.HasPrefix(content, "def test_") || strings.Contains(content, "\ndef test_")
	}
	return strings.Contains(content, "def test")
}

// warnUncollected names the files with tests that no unit stands for. ignored
// lists the files and folders that the project has told its runner to leave out.
func warnUncollected(steps toolchain.Steps, p toolchain.Project, files []testFile, units []toolchain.Unit, ignored []string, tool, help string) {
	if p.Suite.Name != "" {
		return
	}
	known := map[string]bool{}
	for _, suite := range p.Suites {
		known[suite.Within] = true
	}
	for _, u := range units {
		known[u.File] = true
	}
	for _, name := range ignored {
		known[workspace.Path(p.Dir, name)] = true
	}
	for _, f := range files {
		path := f.path
		for !known[path] && len(path) > len(p.Dir) {
			path = filepath.Dir(path)
		}
		if !known[path] && filepath.Base(f.path) != initFile && !isSample(strings.TrimPrefix(f.path, p.Dir)) && f.holdsTests() {
			steps.Warn(event.Warnf(event.NotCollected, "%s does not collect this file, so its tests do not run", tool).At(f.path, 0).WithHelp(help))
		}
	}
}

// isSample reports whether a path leads through a folder of tests' inputs.
func isSample(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return slices.Contains([]string{"data", "examples", "fixtures", "resources", "samples"}, name)
	})
}
