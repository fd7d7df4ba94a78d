package python

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/toolchain"
)

const initFile = "__init__.py"

var (
	pytestStyle = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^((async )?def test|class Test\w*(\((object)?\))?:|(import|from) pytest\b)`)
	})
	// unittest.loader.VALID_MODULE_NAME, with its default pattern.
	testModule = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^test[\pL\pN_]*\.py$`) })
	testLike   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^test[_-].*|_tests?)\.py$`) })
	loadsTests = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\s*(def load_tests\b|load_tests\s*=|from .* import .*\bload_tests\b)`)
	})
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
			content := text(path)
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
			case exists(path, initFile):
				walk(path, top, inTests || isTestFolder(name))
			case !inTests && !isTestFolder(name) && (dir != p.Dir || name != "src"):
			case !entry.IsDir() || name == "node_modules" || name == "testdata" || exists(path, "pyvenv.cfg"):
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
