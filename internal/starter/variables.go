package starter

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/servers"
)

// addressVariables lists the variables of the project's own from which its tests take
// PostgreSQL's address. The name must say so, or a script must give it such a URL.
func addressVariables(root fs.FS, files []string) (found []string) {
	var (
		isTest   = regexp.MustCompile(`(_test\.(go|py)|(^|/)(test_[^/]*|conftest)\.py|\.(test|spec)\.[cm]?[jt]s)$`)
		isScript = regexp.MustCompile(`(?i)(^|/)(makefile|justfile|taskfile\.ya?ml)$`)
		read     = regexp.MustCompile(`(?:(?:[Gg]etenv|LookupEnv|environ\.get)\(|environ\[)["']([A-Z][A-Z0-9_]*)["']|process\.env\.([A-Z][A-Z0-9_]*)`)
		given    = regexp.MustCompile(`([A-Z][A-Z0-9_]*)\s*[?:]?[=:]\s*["']?postgres(?:ql)?://`)
		named    = regexp.MustCompile(`(^|_)(POSTGRES|POSTGRESQL|PG|PGX)_(TEST_)?(DATABASE_|DB_)?(URL|URI|DSN|CONN|CONNECTION)(_STRING)?$`)
	)
	var asked, addresses []string
	for _, name := range files {
		list, pattern := &asked, read
		if isScript.MatchString(name) || path.Dir(name) == workflows {
			list, pattern = &addresses, given
		} else if !isTest.MatchString(name) {
			continue
		}
		text, _ := fs.ReadFile(root, name) // What cannot be read names no variable.
		for _, match := range pattern.FindAllStringSubmatch(string(text), -1) {
			*list = append(*list, strings.Join(match[1:], ""))
		}
	}
	for _, name := range asked {
		if !servers.Sets(name) && !strings.HasPrefix(name, "ASSAY_") && (named.MatchString(name) || slices.Contains(addresses, name)) {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
