package golang

import (
	"go/version"
	"runtime"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// The releases of Go whose language and go command assay knows. To add one, read
// its changes to go/parser and go/types, and add its line to defaultVet.
const (
	oldestRelease = "go1.23"
	newestRelease = "go1.27"
)

// defaultVet holds the checks of `go test`, from defaultVetFlags in each
// release's cmd/go/internal/test/test.go.
var defaultVet = map[release]string{
	"go1.23": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv",
	"go1.24": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv -tests",
	"go1.25": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv -tests",
	"go1.26": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv -tests",
	"go1.27": "-atomic -bools -buildtag -directive -errorsas -ifaceassert -nilfunc -printf -slog -stdversion -stringintconv -tests",
}

// release is a version of Go without its patch number, such as go1.26. It is
// empty for a development build.
type release string

// releaseOf reads a GOVERSION, which may end in experiments or a vendor's name.
func releaseOf(goVersion string) release {
	if strings.Contains(goVersion, "devel") {
		return ""
	}
	number, _, _ := strings.Cut(goVersion, " ")
	return release(version.Lang(number))
}

func (e *environment) release() release { return releaseOf(e.Settings["GOVERSION"]) }

func (r release) known() bool { return defaultVet[r] != "" }

// vetSeesOverlay reports whether vet can read a file that an overlay adds.
func (r release) vetSeesOverlay() bool { return r == "" || version.Compare(string(r), "go1.24") >= 0 }

// typeChecksHere reports whether this program's go/types knows the release's
// language and export data.
func (r release) typeChecksHere() bool {
	return r.known() && version.Compare(string(r), string(releaseOf(runtime.Version()))) <= 0
}

// UnknownReleases has one notice for each toolchain of the packages that assay does not know.
func UnknownReleases(packages []*Package) []event.Diagnostic {
	var notices []event.Diagnostic
	for _, p := range packages {
		if p.env.release().known() {
			continue
		}
		notice := event.Warnf(event.UnknownGo, "assay knows %s to %s, and this is %s, so any edit to a package reruns every test that links it",
			oldestRelease, newestRelease, p.env.Settings["GOVERSION"]).WithHelp("use one of those releases, or an assay that knows this one")
		if !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	}
	return notices
}
