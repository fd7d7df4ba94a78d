package report

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestWriteJSON(t *testing.T) {
	var b strings.Builder
	if err := WriteJSON(&b, Envelope[string]{Command: "why", OK: true, DurationMS: 3, Data: "<a&b>\n"}); err != nil {
		t.Fatal(err)
	}
	want := `{"schema":1,"command":"why","ok":true,"duration_ms":3,"data":"<a&b>\n","diagnostics":[]}` + "\n"
	if b.String() != want {
		t.Errorf("got  %swant %s", &b, want)
	}
}

func TestJUnitParsesBack(t *testing.T) {
	for name, c := range map[string]struct {
		run  event.Summary
		want junitCounts
	}{
		"mixed":   {mixedRun(), junitCounts{Tests: 25, Failures: 14, Errors: 1, Skipped: 4, Time: "2.561"}},
		"hostile": {hostileRun(), junitCounts{Tests: 9, Failures: 2, Errors: 1, Skipped: 4, Time: "0.000"}},
		"empty":   {event.Summary{}, junitCounts{Tests: 1, Skipped: 1, Time: "0.000"}},
	} {
		var b bytes.Buffer
		if err := WriteJUnit(&b, c.run); err != nil {
			t.Fatal(err)
		}
		var got junitReport
		if err := xml.Unmarshal(b.Bytes(), &got); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		found := junitCounts{Time: got.Time}
		for _, suite := range got.Suites {
			found.count(suite.Cases)
		}
		if got.junitCounts != c.want || found != c.want {
			t.Errorf("%s: declares %+v and holds %+v, want %+v", name, got.junitCounts, found, c.want)
		}
	}
}

func TestMachineSnapshots(t *testing.T) {
	outside := failing("./a,b:TestOut", assertion("/usr/lib/x.go", 3, "50%\r\n::warning::no"), "")
	s := summarise([]event.Test{saveTest(), tableTest(), outside}, mixedRun().Diagnostics...)
	var junit, annotations strings.Builder
	if err := WriteJUnit(&junit, s); err != nil {
		t.Fatal(err)
	}
	snapshot(t, "junit", junit.String())
	Annotate(&annotations, s, "services/shop")
	snapshot(t, "annotations", annotations.String())
}
