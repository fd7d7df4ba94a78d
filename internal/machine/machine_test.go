package machine

import (
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestExplainTellsLimitsFromErrorsInCode(t *testing.T) {
	scratch := t.TempDir()
	for message, want := range map[string]string{
		"write " + scratch + "/assay-0/a: no space left on device":           "scratch folder",
		"compile: writing output: write $WORK/b1/a: no space left on device": "scratch folder",
		"cc1: error writing to /cache/a.s: No space left on device":          "/cache/a.s",
		"write /cache/a: disk quota exceeded":                                "a disk is full",
		"could not import fmt (open /a: too many open files)":                "file descriptors",
		`"no space left on device" (untyped string constant) is not used`:    "",
		"echo: /dev/full: No space left on device":                           "",
		"open " + scratch + "/assay-0/a: permission denied":                  "",
		"undefined: x": "",
	} {
		d := event.Errorf(event.BuildFailed, "%s", message)
		got := Explain(d, scratch)
		if want == "" && got != d || want != "" && (got.Code != event.MachineLimit || got.Help == "" || !strings.Contains(got.Message, want)) {
			t.Errorf("%s: got %+v", message, got)
		}
	}
}

func TestWordsAloneDoNotExcuseATest(t *testing.T) {
	const ample = 1 << 30
	for _, c := range []struct {
		output      string
		room, files uint64
		want        bool
	}{
		{"got 0 bytes", 0, ample, true},
		{"write /tmp/assay-0-1/t/a: no space left on device", ample, ample, true},
		{"write /tmp/a: no space left on device", ample, ample, false},
		{"open a: too many open files", ample, 64, true},
		{"open a: too many open files", ample, ample, false},
		{"got 0 bytes", ample, 64, false},
	} {
		if err := met(c.output, "/tmp", c.room, c.files); (err != nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
