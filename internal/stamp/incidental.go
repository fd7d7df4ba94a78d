package stamp

import (
	"slices"
	"strings"
)

// IsIncidental reports whether a name is one that tools and editors keep in a folder for themselves.
func IsIncidental(name string) bool {
	return slices.Contains([]string{"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".git"}, name) ||
		name[0] == '.' && (strings.HasSuffix(name, ".swp") || strings.HasPrefix(name, ".#"))
}
