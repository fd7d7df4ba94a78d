package rust

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

const allFeatures = "--all-features"

// splitArgs tells cargo's flags for features from the arguments of the harness.
func splitArgs(args []string) (features, rest []string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case (arg == "--features" || arg == "-F") && i+1 < len(args):
			features = append(features, arg, args[i+1])
			i++
		case arg == allFeatures || arg == "--no-default-features" || strings.HasPrefix(arg, "--features="):
			features = append(features, arg)
		case arg != "--":
			rest = append(rest, arg)
		}
	}
	return features, rest
}

var (
	// attributes matches a run of them, with the start of the item that they are on.
	attributes  = adapter.Pattern(`(?:#!?\[[^\]]*\]\s*)+(?:(?:pub )?mod \w+)?`)
	condition   = adapter.Pattern(`#!?\[cfg\([^\]]*\]`)
	featureName = adapter.Pattern(`(not\(\s*)?feature\s*=\s*"([^"]+)"`)
	testItem    = adapter.Pattern(`#\[(\w+::)?test\b|cfg\((all\()?test\b|, test\b|mod \w*test`)
	plainModule = adapter.Pattern(`mod (\w+)$`)
)

// gates lists the features that some of the tests in or below a source file need.
func gates(path string) (features []string) {
	text := adapter.Text(path)
	if !strings.Contains(text, "feature") {
		return nil
	}
	for _, run := range attributes().FindAllString(text, -1) {
		tests := testItem().MatchString(run) || strings.HasPrefix(run, "#![") && testMark().MatchString(text)
		if module := plainModule().FindStringSubmatch(run); module != nil && !tests {
			for _, dir := range []string{filepath.Dir(path), strings.TrimSuffix(path, ".rs")} {
				tests = tests || testMark().MatchString(adapter.Text(dir, module[1]+".rs")+adapter.Text(dir, module[1], "mod.rs"))
			}
		}
		for _, match := range featureName().FindAllStringSubmatch(strings.Join(condition().FindAllString(run, -1), ""), -1) {
			if tests && match[1] == "" {
				features = append(features, match[2])
			}
		}
	}
	return features
}

// packageGates is gates for the package of a manifest.
func packageGates(manifest string) (features []string) {
	var declared struct {
		Test []struct {
			Required []string `toml:"required-features"`
		}
	}
	text := adapter.Text(manifest)
	if !strings.Contains(text, "features") && !strings.Contains(text, "optional") {
		return nil
	}
	_ = toml.Unmarshal([]byte(text), &declared) // Cargo has read it.
	for _, target := range declared.Test {
		features = append(features, target.Required...)
	}
	for _, folder := range []string{"src", "tests"} {
		_ = filepath.WalkDir(filepath.Join(filepath.Dir(manifest), folder), func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Ext(path) == ".rs" {
				features = append(features, gates(path)...)
			}
			return nil
		})
	}
	return features
}

// warnGated names the features that tests need, and that neither this build nor a suite turns on.
func (c *cargo) warnGated(artifacts []artifact) {
	var bySuites []string
	for _, suite := range c.Suites {
		flags, _ := splitArgs(suite.Args)
		bySuites = append(bySuites, strings.FieldsFunc(strings.Join(flags, " "), func(r rune) bool { return strings.ContainsRune(" ,=/", r) })...)
	}
	enabled := map[string][]string{}
	for _, a := range artifacts {
		if a.Profile.Test {
			enabled[a.ManifestPath] = append(enabled[a.ManifestPath], a.Features...)
		}
	}
	for _, manifest := range slices.Sorted(maps.Keys(enabled)) {
		off := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(packageGates(manifest)))), func(feature string) bool {
			return slices.Contains(enabled[manifest], feature) || slices.Contains(bySuites, feature) || slices.Contains(bySuites, allFeatures)
		})
		if len(off) > 0 {
			c.steps.Warn(event.Warnf(event.LeftOut, "the tests that need the features %s did not run", event.Some(off)).At(manifest, 0).
				WithHelp(fmt.Sprintf(`use "assay test -- --features %s", or add a [suite.NAME] with args = [%q] to assay.toml`, strings.Join(off, ","), allFeatures)))
		}
	}
}
