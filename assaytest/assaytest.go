// Package assaytest lets a Go test script the outside world that assay gives it:
// fake providers, caught mail, a clock, and a crash at each step of an action.
//
// Under plain `go test` the clock works, and a test that needs the rest is skipped.
// The manual is https://github.com/assay-build/assay/blob/main/docs/outside.md.
package assaytest

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"testing"
	"time"
)

// order and reply are the messages of package internal/fakes in assay. Gob matches
// their fields by name, so either side may be the newer.
type order struct {
	Op, Test    string
	Fake, Route string
	Answers     []Answer
	Number      int
	Time        time.Time
	Text        string
	Over        bool
}

type reply struct {
	Error    string
	Number   int
	Requests []Request
	Messages []Message
	Steps    []string
}

// These are read at the start, since a test that clears the environment must not then be skipped.
var address, testID, clockStart = os.Getenv("ASSAY_CONTROL"), os.Getenv("ASSAY_TEST_ID"), os.Getenv("ASSAY_NOW")

// need ends a test that assay does not serve.
func need(t testing.TB, what string) {
	t.Helper()
	switch {
	case address != "":
	case testID != "":
		t.Fatalf("assaytest: a test with sandbox = false cannot use %s: remove that from its rule in assay.toml", what)
	default:
		t.Skipf("assaytest: this test uses %s, so run it with `assay test`", what)
	}
}

// send uses a connection for each order, so that no goroutine or descriptor is left for a leak check to find.
func send(t testing.TB, o order) (r reply, err error) {
	o.Test = t.Name()
	conn, err := net.Dial("tcp", address)
	if err == nil {
		defer func() { _ = conn.Close() }()
		err = gob.NewEncoder(conn).Encode(o)
	}
	if err == nil {
		err = gob.NewDecoder(conn).Decode(&r)
	}
	if err != nil {
		return r, fmt.Errorf("assaytest: cannot reach assay: %w", err)
	} else if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// must ends the test if an order is refused.
func must(t testing.TB, o order) reply {
	t.Helper()
	r, err := send(t, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// should fails the test if an order is refused. Any goroutine may call it.
func should(t testing.TB, o order) {
	t.Helper()
	if _, err := send(t, o); err != nil {
		t.Error(err)
	}
}
