package pipeline

import (
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

// target is a part of the workspace's tests. One that names a file which is not
// Go source has a Place, and selects no Go test.
type target struct {
	golang.Target
	toolchain.Place
}

func everything(dir string) target { return target{Target: golang.Everything(dir)} }

func (s *Session) parseTarget(dir, text string) (target, error) {
	t, err := golang.ParseTarget(s.Root, dir, text)
	// In its own folder, a built program can have the name that starts a Go test's id.
	isID := err == nil && t.Single() && strings.HasPrefix(text, "./")
	if place, ok := toolchain.ParsePlace(text, dir, s.Root); ok && !golang.IsSource(place.File) && !isID {
		return target{golang.Target{Text: text}, place}, nil
	}
	return target{Target: t}, err
}

// folder is where the target's projects are looked for. It is "" for one that only Go tests can match.
func (t target) folder() string {
	if t.File != "" {
		return filepath.Dir(t.File)
	}
	if t.OnlyGo() {
		return ""
	}
	return t.Dir()
}

func (t target) selectsGo(pkg *golang.Package, test golang.Test) bool {
	return t.File == "" && t.Selects(pkg, test)
}

// enters reports whether the target takes in tests of another tool's file.
func (t target) enters(file string) bool {
	return t.File == file || t.File == "" && t.Covers(filepath.Dir(file))
}

// names reports whether the target's name is that of a test, or of the class,
// block or function that holds it.
func (t target) names(test string) bool {
	rest, ok := strings.CutPrefix(test, t.Test)
	return ok && (t.Test == "" || rest == "" || rest[0] == '[' || strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, " > "))
}

// single reports whether the target names one test.
func (t target) single() bool { return t.Line > 0 || t.Test != "" || t.Single() }

// inside reports whether the target names nothing that another does not.
func (t target) inside(other target) bool {
	if t.File != "" {
		return other.enters(t.File)
	}
	return other.File == "" && under(other.Dir(), t.Dir())
}
