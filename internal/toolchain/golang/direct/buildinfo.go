package direct

import (
	"cmp"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// These surround a binary's build information: see cmd/go/internal/modload.ModInfoData.
const (
	infoStart = "\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6"
	infoEnd   = "\xf9\x32\x43\x31\x86\x18\x20\x72\x00\x82\x42\x10\x41\x16\xd8\xf2"
)

// buildInfo returns what debug.ReadBuildInfo reads in the binary that `go test` makes for a package.
func (s *session) buildInfo(p *listing.Package) string {
	base, modules := s.unit(p.Root.Base), s.m.Listing.Modules
	info, importers := debug.BuildInfo{Path: p.Path + ".test", Main: *modules[base.Module], Settings: s.buildSettings(p)}, p.Root.Tops
	// Go 1.26 lists no modules, unless it can take over the information of a command.
	if s.m.Env.Release() == "go1.26" {
		if importers = nil; base.Name == "main" && p.Root.Defaults == p.Root.BaseDefaults {
			info.Path, importers = p.Path, []int{p.Root.Base}
		}
	}
	linked, seen := map[string]bool{}, map[int]bool{}
	for pending := slices.Clone(importers); len(pending) > 0; pending = pending[1:] {
		if u := s.unit(pending[0]); !seen[pending[0]] {
			seen[pending[0]], linked[u.Module], pending = true, true, append(pending, u.Imports...)
		}
	}
	delete(linked, base.Module)
	for _, path := range slices.Sorted(maps.Keys(linked)) {
		info.Deps = append(info.Deps, modules[path])
	}
	return infoStart + info.String() + infoEnd
}

func (s *session) buildSettings(p *listing.Package) (all []debug.BuildSetting) {
	o, settings := s.m.Options, s.m.Env.Settings
	add := func(wanted bool, key, value string) {
		if wanted {
			all = append(all, debug.BuildSetting{Key: key, Value: strings.ReplaceAll(value, "\n", " ")})
		}
	}
	tags := strings.Join(strings.FieldsFunc(o.Values["tags"], func(r rune) bool { return r == ',' || r == ' ' }), ",")
	trimmed := o.Values["trimpath"] == "true"
	add(true, "-buildmode", "exe")
	add(true, "-compiler", "gc")
	add(o.Cover, "-cover", "true")
	add(o.Race, "-race", "true")
	add(tags != "", "-tags", tags)
	add(trimmed, "-trimpath", "true")
	add(p.Root.Defaults != "", "DefaultGODEBUG", p.Root.Defaults)
	add(true, "CGO_ENABLED", settings["CGO_ENABLED"])
	for _, name := range []string{"CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS"} {
		// A default does not show.
		value := cmp.Or(os.Getenv(name), strings.TrimSuffix(settings[name], "-O2 -g"))
		add(settings["CGO_ENABLED"] == "1" && !trimmed, name, value)
	}
	add(true, "GOARCH", settings["GOARCH"])
	add(true, "GOOS", settings["GOOS"])
	level := "GO" + strings.ToUpper(settings["GOARCH"])
	add(true, level, settings[level])
	return all
}
