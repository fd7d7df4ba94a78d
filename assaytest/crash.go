package assaytest

import "testing"

// CrashAtEachStep shows that an action can be cut off anywhere and then run again.
//
// It runs act and check once, and notes act's changing calls: commits, requests that
// are not reads, and mails. Then it takes the moments before and after each call in
// turn. It puts the database, the fakes and the mail back as they were at the start,
// runs act until that moment, runs act again, and runs check. It ends the test at the
// first failure, and names the moment.
//
// From the crash until act returns, its connections break and new ones are refused.
// So act must return its errors, and must use a pool or open its own connections.
// check reports through t.
func CrashAtEachStep(t testing.TB, act func() error, check func()) {
	t.Helper()
	need(t, "CrashAtEachStep")
	if t.Failed() {
		t.FailNow() // A failure of check could not be told from the earlier one.
	}
	must(t, order{Op: "count"})
	moment := "with no crash"
	end := order{Op: "end crash"}
	// A deferred call has no line of the test's to show after t.Fatal, and a cleanup has.
	t.Cleanup(func() {
		if t.Helper(); end.Text != "" {
			t.Error(end.Text)
		}
	})
	defer func() {
		if t.Failed() {
			end.Text = "it failed " + moment
		}
		should(t, end)
	}()
	verify := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("the action returned an error: %v", err)
		}
		if check(); t.Failed() {
			t.FailNow()
		}
	}

	err := act()
	steps := must(t, order{Op: "steps"}).Steps
	if verify(err); len(steps) == 0 {
		t.Fatal("the action made no commit, no changing request to a fake and no mail, so there is nowhere to crash")
	}
	for i, step := range steps {
		moment = "with a crash " + step
		must(t, order{Op: "crash", Number: i})
		cutOff(act)
		must(t, order{Op: "recover"})
		verify(act())
	}
}

// cutOff runs an action that is to crash. A process that died would have no error or panic to show.
func cutOff(act func() error) {
	defer func() { _ = recover() }()
	_ = act()
}
