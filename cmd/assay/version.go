package main

import "runtime/debug"

// release is set by scripts/release.
var release string

// version is the release, or else the tag or commit that the go command built.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
