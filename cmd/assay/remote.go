package main

import (
	"github.com/spf13/pflag"

	"github.com/assay-build/assay/internal/config"
)

// bindRemote adds the --remote flags. Their values are checked later: pflag's
// error would repeat a header's.
func bindRemote(flags *pflag.FlagSet, overrides *[]config.Override) {
	for _, flag := range config.RemoteFlags() {
		add := func(value string) error {
			*overrides = append(*overrides, config.Override{Name: flag.Name, Value: value})
			return nil
		}
		if flag.Boolean {
			flags.BoolFunc("remote-"+flag.Name, flag.Usage, add)
		} else {
			flags.Func("remote-"+flag.Name, flag.Usage, add)
		}
	}
}
