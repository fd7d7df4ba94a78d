package server

import (
	"maps"
	"slices"
	"strings"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
)

// blameSetting finds the user's setting that a server's last words name, or is nil.
// A library that cannot be loaded is named without its setting.
func (m *Machine) blameSetting(log string) error {
	_, refusal, fatal := strings.Cut(log, "FATAL:")
	if !fatal {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(refusal), "\n")
	refusal = lines[0]
	if len(lines) > 1 {
		if _, hint, ok := strings.Cut(lines[1], "HINT:"); ok {
			refusal += ". " + strings.TrimSpace(hint)
		}
	}
	words := strings.FieldsFunc(strings.ToLower(refusal), func(r rune) bool { return strings.ContainsRune(` "(),:`, r) })
	for _, name := range slices.Sorted(maps.Keys(m.settings)) {
		signs := []string{name}
		if strings.HasSuffix(name, "_libraries") {
			signs = strings.Split(m.settings[name], ",")
		}
		if slices.ContainsFunc(signs, func(sign string) bool { return slices.Contains(words, strings.ToLower(strings.TrimSpace(sign))) }) {
			return problem.Setting(name, refusal)
		}
	}
	return nil
}
