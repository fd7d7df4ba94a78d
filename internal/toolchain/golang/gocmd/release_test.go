package gocmd

import "testing"

func TestWhichReleasesAreKnown(t *testing.T) {
	for goVersion, known := range map[string]bool{
		oldestRelease + ".0": true, newestRelease + ".3": true, "go1.27rc1": true, "go1.24.4 X:synctest": true, "go1.26.1-X:nodwarf5": true,
		"go1.25.3 (Red Hat 1.25.3-1.el9)": true,
		"go1.22.12":                       false, "go1.28.0": false, "go1.27-devel_0123abc Mon": false, "devel go1.24-0123abc": false, "": false,
	} {
		if got := releaseOf(goVersion).Known(); got != known {
			t.Errorf("%q is known: %t", goVersion, got)
		}
	}
}
