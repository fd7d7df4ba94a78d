package gocmd

import (
	"fmt"
	"go/version"
	"runtime"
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
var defaultVet = map[Release]string{
	"go1.23": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv",
	"go1.24": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv -tests",
	"go1.25": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv -tests",
	"go1.26": "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -slog -stringintconv -tests",
	"go1.27": "-atomic -bools -buildtag -directive -errorsas -ifaceassert -nilfunc -printf -slog -stdversion -stringintconv -tests",
}

// Release is a version of Go without its patch number, such as go1.26. It is
// empty for a development build.
type Release string

// releaseOf reads a GOVERSION, which may end in experiments or a vendor's name.
func releaseOf(goVersion string) Release {
	if strings.Contains(goVersion, "devel") {
		return ""
	}
	number, _, _ := strings.Cut(goVersion, " ")
	return Release(version.Lang(number))
}

// Release returns that of the toolchain.
func (e *Environment) Release() Release { return releaseOf(e.Settings["GOVERSION"]) }

// Known reports whether assay knows its language and go command.
func (r Release) Known() bool { return defaultVet[r] != "" }

// VetSeesOverlay reports whether vet can read a file that an overlay adds.
func (r Release) VetSeesOverlay() bool { return r == "" || version.Compare(string(r), "go1.24") >= 0 }

// TypeChecksHere reports whether this program's go/types knows the release's
// language and export data.
func (r Release) TypeChecksHere() bool {
	return r.Known() && version.Compare(string(r), string(releaseOf(runtime.Version()))) <= 0
}

// ReleaseNotice has a notice if assay does not know the toolchain's release.
func (e *Environment) ReleaseNotice() (notice event.Diagnostic, ok bool) {
	return event.Warnf(event.UnknownGo, "assay knows %s to %s, and this is %s, so any edit to a package reruns every test that links it",
		oldestRelease, newestRelease, e.Settings["GOVERSION"]).WithHelp("use one of those releases, or an assay that knows this one"), !e.Release().Known()
}

// MarksErrors reports whether package testing marks the text of t.Error.
func (e *Environment) MarksErrors() bool {
	_, release, _ := strings.Cut(e.Settings["GOVERSION"], "go1.")
	var minor int
	_, _ = fmt.Sscanf(release, "%d", &minor) // A version of another form counts as old.
	return minor >= 27
}
