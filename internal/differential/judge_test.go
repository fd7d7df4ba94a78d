package differential

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
)

const (
	// crashes is a test that ends its process with no verdict.
	crashes status = "crashes"
	// needsIsolation and races are tests that pass only when they run alone.
	needsIsolation status = "needs isolation"
	races          status = "races"
)

// suite plays a package whose tests run in the order of their names.
type suite map[testID]status

func (s suite) run(only ...testID) *truth {
	t := newTruth("m")
	t.packages["."] = passed
	for _, id := range []testID{".:A", ".:B", ".:C"} {
		if s[id] == "" || len(only) > 0 && !slices.Contains(only, id) {
			continue
		}
		t.started[id] = true
		if s[id] == needsIsolation || s[id] == races {
			t.tests[id] = passed
			if len(only) != 1 {
				t.tests[id], t.packages["."], t.raced = failed, failed, s[id] == races
			}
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
		affected     bool
		raw          string
		want         Class
		// then is the class of a second finding.
		then Class
	}{
		"agreement":             {claims: []claim{cached(".:A"), ran(".:B", failed)}, exitCode: 1, first: suite{".:A": passed, ".:B": failed}},
		"stale pass":            {claims: []claim{cached(".:A")}, first: suite{".:A": failed}, want: WrongPass},
		"stale skip":            {claims: []claim{{ID: ".:A", Status: skipped, Cached: true}}, first: suite{".:A": failed}, want: WrongPass},
		"stale pass of crash":   {claims: []claim{cached(".:A"), cached(".:B")}, first: suite{".:A": passed, ".:B": crashes}, want: WrongPass},
		"stale behind a crash":  {claims: []claim{ran(".:A", failed), cached(".:B")}, exitCode: 1, first: suite{".:A": crashes, ".:B": failed}, want: WrongPass},
		"sound behind a crash":  {claims: []claim{ran(".:A", failed), cached(".:B")}, exitCode: 1, first: suite{".:A": crashes, ".:B": passed}},
		"flaky under go test":   {claims: []claim{cached(".:A")}, first: suite{".:A": failed}, rerun: suite{".:A": passed}, want: Unsteady, then: Unsteady},
		"flaky under assay":     {claims: []claim{ran(".:A", failed)}, exitCode: 1, first: suite{".:A": passed}, again: passed, want: Unsteady},
		"false failure":         {claims: []claim{ran(".:A", failed)}, exitCode: 1, first: suite{".:A": passed}, again: failed, want: Mismatch},
		"false pass, uncached":  {claims: []claim{ran(".:A", passed)}, first: suite{".:A": failed}, want: WrongPass},
		"pass that now skips":   {claims: []claim{cached(".:A")}, first: suite{".:A": skipped}, want: Mismatch},
		"wrong before an edit":  {claims: []claim{ran(".:A", failed)}, exitCode: 1, first: suite{".:A": passed}, ignored: ".:A"},
		"failing test missed":   {claims: []claim{cached(".:A")}, first: suite{".:A": passed, ".:B": failed}, want: WrongPass},
		"passing test missed":   {claims: []claim{cached(".:A")}, first: suite{".:A": passed, ".:B": passed}, want: Mismatch},
		"test that is gone":     {claims: []claim{cached(".:A"), cached(".:B")}, first: suite{".:A": passed}, want: Mismatch},
		"red for no reason":     {claims: []claim{cached(".:A")}, exitCode: 1, first: suite{".:A": passed}, want: Mismatch},
		"passing test left out": {affected: true, claims: []claim{ran(".:B", failed)}, exitCode: 1, first: suite{".:A": passed, ".:B": failed}},
		"failing test left out": {affected: true, first: suite{".:A": passed, ".:B": failed}, want: WrongPass},
		"crash left out":        {affected: true, claims: []claim{ran(".:A", failed)}, exitCode: 1, first: suite{".:A": failed, ".:B": crashes}, want: WrongPass},
		"hidden by isolation":   {claims: []claim{ran(".:A", passed)}, first: suite{".:A": needsIsolation}, want: Unsteady, then: Isolated},
		"isolation warned of":   {claims: []claim{ran(".:A", passed)}, raw: `"test.fails_together"`, first: suite{".:A": needsIsolation}, want: Unsteady},
		"race missed":           {claims: []claim{ran(".:A", passed)}, first: suite{".:A": races}, want: Unsteady, then: WrongPass},
		"race found":            {claims: []claim{ran(".:A", passed)}, exitCode: 1, raw: `"test.race"`, first: suite{".:A": races}},
		"exit 0 with failure":   {claims: []claim{ran(".:A", failed)}, first: suite{".:A": failed}, want: WrongPass},
	} {
		t.Run(name, func(t *testing.T) {
			if c.rerun == nil {
				c.rerun = c.first
			}
			j := judge{
				fresh:    func(_ context.Context, _ string, ids ...testID) (*truth, error) { return c.rerun.run(ids...), nil },
				again:    func(context.Context, testID) (status, error) { return c.again, nil },
				affected: c.affected,
				ignored:  map[testID]bool{c.ignored: true},
			}
			a := answer{exitCode: c.exitCode, raw: []byte(c.raw)}
			a.Data.Tests = c.claims
			findings, err := j.compare(t.Context(), a, c.first.run())
			if err != nil {
				t.Fatal(err)
			}
			wantOnly(t, findings, c.want, c.then)
		})
	}
}

func TestJudgeOfBrokenBuilds(t *testing.T) {
	const passing = `{"data": {"tests": [{"id": ".:A", "status": "passed"}]}}`
	const silent, reported = `{}`, `{"diagnostics": [{"code": "build.vet_failed", "severity": "error"}]}`
	for _, c := range []struct {
		envelope string
		exitCode int
		unbuilt  bool
		want     Class
	}{{reported, 1, true, ""}, {silent, 0, true, WrongPass}, {silent, 1, true, Mismatch}, {passing, 1, true, WrongPass}, {reported, 0, true, WrongPass}, {reported, 1, false, Mismatch}} {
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

func wantOnly(t *testing.T, findings []Finding, want ...Class) {
	t.Helper()
	want = slices.DeleteFunc(want, func(c Class) bool { return c == "" })
	if !slices.Equal(classes(findings), want) {
		t.Errorf("got %v, want %q", findings, want)
	}
}
