package differential

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
)

// crashes is a test that ends its process with no verdict.
const crashes status = "crashes"

// suite plays a package whose tests run in the order of their names.
type suite map[testID]status

func (s suite) run(only ...testID) *truth {
	t := newTruth("m")
	t.packages["."] = passed
	for _, id := range []testID{".:A", ".:B", ".:C"} {
		if s[id] == "" || len(only) > 0 && !slices.Contains(only, id) {
			continue
		}
		if !s[id].green() {
			t.packages["."] = failed
		}
		if s[id] == crashes {
			break
		}
		t.tests[id] = s[id]
	}
	return t
}

func classes(findings []Finding) []Class {
	var list []Class
	for _, f := range findings {
		list = append(list, f.Class)
	}
	return list
}

func TestJudge(t *testing.T) {
	cached := func(id testID) claim { return claim{ID: id, Status: passed, Cached: true} }
	ran := func(id testID, s status) claim { return claim{ID: id, Status: s} }
	for name, c := range map[string]struct {
		claims   []claim
		exitCode int
		// rerun is how the tests behave after the first run, if that differs.
		first, rerun suite
		again        status
		ignored      testID
		want         Class
	}{
		"agreement":            {claims: []claim{cached(".:A"), ran(".:B", failed)}, exitCode: 1, first: suite{".:A": passed, ".:B": failed}},
		"stale pass":           {claims: []claim{cached(".:A")}, first: suite{".:A": failed}, want: Stale},
		"stale skip":           {claims: []claim{{ID: ".:A", Status: skipped, Cached: true}}, first: suite{".:A": failed}, want: Stale},
		"stale pass of crash":  {claims: []claim{cached(".:A"), cached(".:B")}, first: suite{".:A": passed, ".:B": crashes}, want: Stale},
		"stale behind a crash": {claims: []claim{ran(".:A", failed), cached(".:B")}, exitCode: 1, first: suite{".:A": crashes, ".:B": failed}, want: Stale},
		"sound behind a crash": {claims: []claim{ran(".:A", failed), cached(".:B")}, exitCode: 1, first: suite{".:A": crashes, ".:B": passed}},
		"flaky under go test":  {claims: []claim{cached(".:A")}, first: suite{".:A": failed}, rerun: suite{".:A": passed}, want: Unsteady},
		"flaky under assay":    {claims: []claim{ran(".:A", failed)}, exitCode: 1, first: suite{".:A": passed}, again: passed, want: Unsteady},
		"false failure":        {claims: []claim{ran(".:A", failed)}, exitCode: 1, first: suite{".:A": passed}, again: failed, want: Mismatch},
		"false pass, uncached": {claims: []claim{ran(".:A", passed)}, first: suite{".:A": failed}, want: Mismatch},
		"pass that now skips":  {claims: []claim{cached(".:A")}, first: suite{".:A": skipped}, want: Mismatch},
		"wrong before an edit": {claims: []claim{cached(".:A")}, first: suite{".:A": failed}, ignored: ".:A"},
		"failing test missed":  {claims: []claim{cached(".:A")}, first: suite{".:A": passed, ".:B": failed}, want: Stale},
		"passing test missed":  {claims: []claim{cached(".:A")}, first: suite{".:A": passed, ".:B": passed}, want: Mismatch},
		"test that is gone":    {claims: []claim{cached(".:A"), cached(".:B")}, first: suite{".:A": passed}, want: Mismatch},
		"exit 0 with failure":  {claims: []claim{ran(".:A", failed)}, first: suite{".:A": failed}, want: Stale},
	} {
		t.Run(name, func(t *testing.T) {
			if c.rerun == nil {
				c.rerun = c.first
			}
			j := judge{
				fresh:   func(_ context.Context, ids ...testID) (*truth, error) { return c.rerun.run(ids...), nil },
				again:   func(context.Context, testID) (status, error) { return c.again, nil },
				ignored: map[testID]bool{c.ignored: true},
			}
			a := answer{exitCode: c.exitCode}
			a.Data.Tests = c.claims
			findings, err := j.compare(t.Context(), a, c.first.run())
			if err != nil {
				t.Fatal(err)
			}
			wantOnly(t, findings, c.want)
		})
	}
}

func TestJudgeOfBrokenBuilds(t *testing.T) {
	const silent, reported = `{}`, `{"diagnostics": [{"code": "build.vet_failed", "severity": "error"}]}`
	for _, c := range []struct {
		envelope string
		exitCode int
		unbuilt  bool
		want     Class
	}{{reported, 1, true, ""}, {silent, 0, true, Stale}, {silent, 1, true, Stale}, {reported, 0, true, Stale}, {reported, 1, false, Mismatch}} {
		a, found := answer{exitCode: c.exitCode}, newTruth("m")
		if err := json.Unmarshal([]byte(c.envelope), &a); err != nil {
			t.Fatal(err)
		}
		if c.unbuilt {
			found.unbuilt["."] = true
		}
		wantOnly(t, judge{}.compareRuns(a, found), c.want)
	}
}

func wantOnly(t *testing.T, findings []Finding, want Class) {
	t.Helper()
	if want == "" && len(findings) > 0 || want != "" && !slices.Equal(classes(findings), []Class{want}) {
		t.Errorf("got %v, want %q", findings, want)
	}
}
