package toolchain

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Place is a test file, or tests in it, as a target names them.
type Place struct {
	// File is absolute. Line and Test may narrow it.
	File string
	Line int
	Test string
}

// ParsePlace reads a file, file:line, file:name or file::name. After two colons, a
// number is a name too. The file is looked for from each folder in turn.
func ParsePlace(text string, from ...string) (Place, bool) {
	for end := range len(text) + 1 {
		if end == 0 || end < len(text) && text[end] != ':' {
			continue
		}
		for _, dir := range from {
			path := text[:end]
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			if info, err := os.Stat(path); err != nil || info.IsDir() {
				continue
			}
			folder, _ := filepath.EvalSymlinks(filepath.Dir(path)) // It was just looked through.
			place := Place{File: filepath.Join(folder, filepath.Base(path)), Test: strings.TrimPrefix(strings.TrimPrefix(text[end:], ":"), ":")}
			if line, err := strconv.Atoi(place.Test); err == nil && !strings.HasPrefix(text[end:], "::") {
				place.Line, place.Test = line, ""
			}
			return place, true
		}
	}
	return Place{}, false
}

// Within reports whether path is dir or lies below it.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}
