package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/assay-build/assay/internal/secret"
)

const (
	// matrixLimit bounds the combinations of one matrix.
	matrixLimit = 256
	// ProgramsDimension is the one that chooses PostgreSQL's programs. Every other is a variable.
	ProgramsDimension = "postgres.programs"
)

// Variant is one combination of a matrix's values.
type Variant struct {
	// Label ends the ids of its tests: [BACKEND=memory,MODE=fast].
	Label  string
	Values map[string]string
}

// matrix reads lists of values by name, and returns every combination.
func matrix(n *node) ([]Variant, error) {
	const help = `Give each name a list: matrix = { BACKEND = ["memory", "postgres"] }.`
	if n.kind != unstable.Table || len(n.children) == 0 {
		return nil, n.wrongType("a table with at least one name").WithHelp(help)
	}
	variants := []Variant{{}}
	for _, dimension := range n.children {
		name := dimension.key
		if inner := dimension.byKey["programs"]; name == "postgres" && inner != nil && len(dimension.children) == 1 {
			name, dimension = ProgramsDimension, inner // Without quotes, TOML takes the dot for a table.
		}
		values, err := listOf(text)(dimension)
		switch {
		case name != ProgramsDimension && !variableForm.MatchString(name):
			return nil, checkVariable(name, dimension.line)
		case err != nil:
			return nil, err
		case len(values) == 0 || len(slices.Compact(slices.Sorted(slices.Values(values)))) < len(values):
			return nil, invalid(dimension.line, "%s must have at least one value, and none twice", name).WithHelp(help)
		case len(variants)*len(values) > matrixLimit:
			return nil, invalid(n.line, "this matrix has more than %d combinations", matrixLimit).WithHelp("Remove some values, or divide the suite.")
		}
		var wider []Variant
		for _, v := range variants {
			for _, value := range values {
				if secret.In(name, value) {
					return nil, invalid(dimension.line, "a value of %s looks like a secret, and would be in the tests' ids", name).WithHelp("Pass it with pass_env instead.")
				}
				with := Variant{Label: "[" + strings.TrimPrefix(strings.Trim(v.Label, "[]")+",", ",") + name + "=" + value + "]", Values: map[string]string{name: value}}
				maps.Copy(with.Values, v.Values)
				wider = append(wider, with)
			}
		}
		variants = wider
	}
	return variants, nil
}

// Variants returns those of the last of a test's suites that has a matrix, or else the zero Variant alone.
func (s Settings) Variants() []Variant {
	for _, suite := range slices.Backward(s.Suites) {
		if suite.Matrix != nil {
			return suite.Matrix
		}
	}
	return []Variant{{}}
}

// Under returns the settings with a variant's variables.
func (s Settings) Under(v Variant) Settings {
	env := map[string]string{}
	maps.Copy(env, s.Env)
	maps.Copy(env, v.Values)
	if delete(env, ProgramsDimension); len(env) > 0 {
		s.Env = env
	}
	return s
}
