package lsp

import (
	"net/url"
	"path/filepath"

	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/workspace"
)

// path is "" for anything but a local file.
func (u uri) path() string {
	parsed, err := url.Parse(string(u))
	if err != nil || parsed.Scheme != "file" || parsed.Host != "" && parsed.Host != "localhost" || !filepath.IsAbs(parsed.Path) {
		return ""
	}
	return filepath.Clean(parsed.Path)
}

func fileURI(path string) uri { return uri((&url.URL{Scheme: "file", Path: path}).String()) }

// aliases maps real folders, which results name, to the client's paths for them.
type aliases map[string]string

// learn returns a folder's real path, and notes the link that leads to it.
func (a aliases) learn(dir string) string {
	resolved := workspace.Resolve(dir)
	for from, to := resolved, dir; from != to; from, to = filepath.Dir(from), filepath.Dir(to) {
		if filepath.Base(from) != filepath.Base(to) || workspace.Resolve(filepath.Dir(to)) != filepath.Dir(from) {
			a[from] = to
			break
		}
	}
	return resolved
}

// spell returns the client's path for a real one.
func (a aliases) spell(path string) string {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if alias, ok := a[dir]; ok {
			return alias + path[len(dir):]
		}
	}
	return path
}

// testID gives the id of a test that is declared in a file.
func testID(root, file, name string) string {
	return gocmd.Dotted(root, filepath.Dir(file)) + ":" + name
}
