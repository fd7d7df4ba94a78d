package actions

import (
	"slices"

	"github.com/assay-build/assay/cas"
)

// Sealer is a State whose paths can have secrets in their names. Such a name is
// sealed before it is stored or shared, and unsealed before the State sees it.
type Sealer interface {
	// Seal replaces each secret in a name. It leaves a sealed name as it is.
	Seal(name string) string
	// Unseal undoes Seal. It reports false if it does not know one of the secrets.
	Unseal(name string) (string, bool)
}

func sealed(trace *Trace, state State) *Trace {
	sealer, ok := state.(Sealer)
	if !ok || trace == nil {
		return trace
	}
	hidden := *trace
	hidden.Paths = slices.Clone(trace.Paths)
	for i, input := range hidden.Paths {
		hidden.Paths[i].Name = sealer.Seal(input.Name)
	}
	return &hidden
}

// unsealed changes paths in place. One that cannot be unsealed gets a digest that no path has.
func unsealed(paths []Input, state State) []Input {
	if sealer, ok := state.(Sealer); ok {
		for i, input := range paths {
			if paths[i].Name, ok = sealer.Unseal(input.Name); !ok {
				paths[i].Digest = cas.Join("sealed", input.Name)
			}
		}
	}
	return paths
}
