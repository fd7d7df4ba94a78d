package gocmd

import (
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/toolchain"
)

func TestGOFLAGSGivesTheFlagsThatAssayKnows(t *testing.T) {
	got, err := DefaultFlags(`-race --tags=a,b '-ldflags=-X a=b' -modcacherw`)
	if want := []toolchain.Flag{{Name: "race", Value: "true"}, {Name: "tags", Value: "a,b"}, {Name: "ldflags", Value: "-X a=b"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := DefaultFlags("-overlay=x.json"); err == nil {
		t.Error("an overlay, which no key sees, was accepted")
	}
}

func FuzzDiagnostics(f *testing.F) {
	f.Add("# m\n# [m]\n./a.go:3:2: wrong\n\tmore\nlink: failed\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range (&Toolchain{Root: "/w"}).Diagnostics("/w/m", text, "code") {
			if strings.HasPrefix(d.File, "/") || d.Code == "" {
				t.Errorf("%q gave %+v", text, d)
			}
		}
	})
}

func FuzzSplitQuoted(f *testing.F) {
	f.Add(`'-a b' "c`)
	f.Fuzz(func(t *testing.T, list string) {
		for _, word := range SplitQuoted(list) {
			if !strings.Contains(list, word) {
				t.Errorf("%q gave %q", list, word)
			}
		}
	})
}
