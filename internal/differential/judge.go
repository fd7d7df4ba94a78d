package differential

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Class sorts the ways in which assay and a fresh run can disagree.
type Class string

// The classes of finding.
const (
	// WrongPass is a test that fails alone every time, and that assay passed,
	// skipped or left out as unaffected. It is also a green run of code that does
	// not build, does not start, or has a race.
	WrongPass Class = "wrong-pass"
	// Isolated is a green run of a package that go test fails every time, although
	// each of its tests passes in a process of its own, and assay gives no warning.
	Isolated Class = "isolated"
	// Mismatch is any other disagreement that holds when it is tried again.
	Mismatch Class = "mismatch"
	// Unsteady is a disagreement that went away when the test was run alone or
	// again: the test is flaky, or depends on the others in its process.
	Unsteady Class = "unsteady"
)

// Finding is one disagreement.
type Finding struct {
	Class Class `json:"class"`
	// Test is empty for a finding about the whole run.
	Test   string `json:"test,omitempty"`
	Detail string `json:"detail"`
}

// confirmations is how many times a disagreement must repeat. Real suites have
// tests that fail every other time when they run alone.
const confirmations = 6

// judge compares one answer with one fresh run.
type judge struct {
	// fresh runs tests of one folder under `go test`.
	fresh func(ctx context.Context, dir string, only ...testID) (*truth, error)
	// again asks assay about one test once more.
	again func(context.Context, testID) (status, error)
	// ignored has the tests on which the two disagreed before any edit.
	ignored map[testID]bool
	// affected says that assay may leave out the tests that still pass.
	affected bool
	// exhaustive goes on after the first wrong pass. Confirming is slow, and
	// one such test settles what an edit counts as.
	exhaustive bool
}

func (j judge) compare(ctx context.Context, a answer, t *truth) ([]Finding, error) {
	if a.fault != "" {
		return []Finding{{Class: Mismatch, Detail: a.fault}}, nil
	}
	findings := j.compareRuns(a, t)
	claims := slices.DeleteFunc(slices.Concat(a.Data.Tests, j.leftOut(a, t)), func(c claim) bool {
		return j.ignored[c.ID] || t.unbuilt[c.ID.dir()] || c.Status == notRun
	})
	doubted, err := j.doubt(ctx, claims, t)
	if err != nil {
		return nil, err
	}
	for _, c := range doubted {
		if !j.exhaustive && (has(findings, WrongPass) || has(findings, Mismatch) && !c.Status.green()) {
			continue
		}
		finding, err := j.confirm(ctx, c)
		if err != nil {
			return nil, err
		}
		// A test that passes alone did not disagree by sharing a process that
		// crashed, or a race that assay reports too.
		if finding.Class != Unsteady || t.verdict(c.ID) != "" && (!t.raced || !a.mentions("test.race")) {
			findings = append(findings, finding)
		}
	}
	for _, dir := range t.failing() {
		if a.exitCode != 0 || has(findings, WrongPass) {
			break
		}
		finding, err := j.confirmPackage(ctx, dir)
		if err != nil {
			return nil, err
		}
		if finding.Class != Isolated || !a.mentions("test.fails_together") {
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

// leftOut returns the claims that --affected makes by silence, in the packages
// that fail: each test that it does not list is as green as at the revision.
func (j judge) leftOut(a answer, t *truth) []claim {
	var claims []claim
	for _, id := range slices.Sorted(maps.Keys(t.started)) {
		if !j.affected || t.packages[id.dir()] != failed || slices.ContainsFunc(a.Data.Tests, func(c claim) bool { return c.ID == id }) {
			continue
		}
		c := claim{ID: id, Status: passed, unlisted: true}
		if t.tests[id] == skipped {
			c.Status = skipped
		}
		claims = append(claims, c)
	}
	return claims
}

func has(findings []Finding, class Class) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Class == class })
}

// compareRuns finds the disagreements that no rerun is needed to be sure of.
// assay checks that a package builds beside its tests, so it may list passes in
// one that does not, provided that it reports the error and fails the run.
func (j judge) compareRuns(a answer, t *truth) []Finding {
	allGreen := !slices.ContainsFunc(a.Data.Tests, func(c claim) bool { return !c.Status.green() })
	switch {
	case len(t.unbuilt) > 0 && (a.exitCode == 0 || !a.broken()):
		class := Mismatch
		if a.exitCode == 0 || slices.ContainsFunc(a.Data.Tests, func(c claim) bool { return t.unbuilt[c.ID.dir()] && c.Status.green() }) {
			class = WrongPass
		}
		return []Finding{{Class: class, Detail: fmt.Sprintf("assay exited with %d, but go test cannot build %v", a.exitCode, slices.Sorted(maps.Keys(t.unbuilt)))}}
	case len(t.unbuilt) == 0 && a.broken():
		return []Finding{{Class: Mismatch, Detail: "assay reports a build error, and go test builds"}}
	case a.exitCode == 0 && !allGreen:
		return []Finding{{Class: WrongPass, Detail: "assay exited with 0 although a test did not pass"}}
	case a.exitCode != 0 && allGreen && t.green() && len(t.tests) > 0:
		return []Finding{{Class: Mismatch, Detail: "assay fails the run and no test, and go test passes"}}
	}
	said := map[testID]status{}
	for _, c := range a.Data.Tests {
		said[c.ID] = c.Status
	}
	var findings []Finding
	for _, id := range slices.Sorted(maps.Keys(t.tests)) {
		// A runaway's run stops at its first failure.
		if j.ignored[id] || said[id] == "" && j.affected || said[id] != "" && (said[id] != notRun || t.runaway) {
			continue
		}
		class := Mismatch
		if a.exitCode == 0 && t.tests[id] == failed {
			class = WrongPass
		}
		findings = append(findings, Finding{class, string(id), fmt.Sprintf("assay did not run it, and under go test it %s", t.tests[id])})
	}
	return findings
}

// doubt returns the claims that the fresh run does not bear out.
func (j judge) doubt(ctx context.Context, claims []claim, t *truth) ([]claim, error) {
	var doubted []claim
	hidden := map[string][]claim{}
	for _, c := range claims {
		dir := c.ID.dir()
		switch found := t.verdict(c.ID); {
		case found == c.Status:
		case found != "" || t.packages[dir] != failed:
			doubted = append(doubted, c)
		case c.Status.green():
			hidden[dir] = append(hidden[dir], c)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(hidden)) {
		more, err := j.uncover(ctx, dir, hidden[dir])
		if err != nil {
			return nil, err
		}
		doubted = append(doubted, more...)
	}
	return doubted, nil
}

// uncover runs the tests of one folder whose passes a crash left unchecked,
// without the tests that assay knows to fail. If they crash as well, those that
// still have no verdict are all in doubt.
func (j judge) uncover(ctx context.Context, dir string, claims []claim) ([]claim, error) {
	ids := make([]testID, len(claims))
	for i, c := range claims {
		ids[i] = c.ID
	}
	t, err := j.fresh(ctx, dir, ids...)
	if err != nil {
		return nil, err
	}
	if t.packages[dir] == failed && !t.blames(dir) {
		return claims, nil
	}
	return slices.DeleteFunc(claims, func(c claim) bool { return t.tests[c.ID] == c.Status }), nil
}

// verdict is empty for a test that did not end, and for one that did in a
// process which then failed with no test to blame.
func (t *truth) verdict(id testID) status {
	if dir := id.dir(); t.packages[dir] == failed && !t.blames(dir) {
		return ""
	}
	return t.tests[id]
}

func (t *truth) blames(dir string) bool {
	for id, s := range t.tests {
		if id.dir() == dir && s == failed {
			return true
		}
	}
	return false
}

// confirmPackage runs a package again that go test failed in a run that assay
// passed, when no single test accounts for that.
func (j judge) confirmPackage(ctx context.Context, dir string) (Finding, error) {
	var t *truth
	for try := range confirmations {
		var err error
		if t, err = j.fresh(ctx, dir); err != nil || t.green() {
			return Finding{Class: Unsteady, Detail: fmt.Sprintf("%s failed under go test, and passed on try %d", dir, try+1)}, err
		}
	}
	switch {
	case t.raced:
		return Finding{Class: WrongPass, Detail: "assay is green, and go test finds a race in " + dir}, nil
	case len(t.started) == 0:
		return Finding{Class: WrongPass, Detail: "assay is green, and under go test " + dir + " fails before any test starts"}, nil
	}
	return Finding{Class: Isolated, Detail: "assay is green, and go test fails " + dir + " when its tests share a process"}, nil
}

// confirm runs a doubted test alone, as assay does.
func (j judge) confirm(ctx context.Context, c claim) (Finding, error) {
	said := string(c.Status)
	if c.Cached {
		said += " (cached)"
	} else if c.unlisted {
		said = "unaffected"
	}
	finding := func(class Class, rest string) Finding {
		return Finding{class, string(c.ID), "assay says " + said + "; " + rest}
	}
	dir := c.ID.dir()
	var alone status
	for try := range confirmations {
		t, err := j.fresh(ctx, dir, c.ID)
		if err != nil {
			return Finding{}, err
		}
		if alone = t.tests[c.ID]; t.packages[dir] == failed {
			alone = failed
		}
		if alone == c.Status {
			return finding(Unsteady, fmt.Sprintf("go test agrees only with the test alone, on try %d", try+1)), nil
		}
	}
	if alone == "" {
		return finding(Mismatch, "go test has no such test"), nil
	}
	for try := 0; c.Status == failed && try < confirmations; try++ {
		if second, err := j.again(ctx, c.ID); err != nil || second == alone {
			return finding(Unsteady, "asked again, it agrees with go test"), err
		}
	}
	class := Mismatch
	if c.Status.green() && alone == failed {
		class = WrongPass
	}
	return finding(class, "alone under go test it "+string(alone)), nil
}
