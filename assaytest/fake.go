package assaytest

import (
	"net/http"
	"net/url"
	"testing"
	"time"
)

// Provider is one [fake.NAME] of assay.toml.
type Provider struct {
	t    testing.TB
	name string
}

// Answer is what a fake does with one request.
type Answer struct {
	// Status is 200 if it is left out.
	Status int
	// Header gets a Content-Type and a Date, unless it has them.
	Header http.Header
	Body   string
	// Delay is real time to wait first, so that a client's timeout can expire.
	Delay time.Duration
	// Drop closes the connection in place of answering. With a Status the provider has
	// done the work, and a repeat with the same Idempotency-Key gets this answer.
	Drop bool
}

// Request is one that a fake received.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         string
	// Time is what the test's clock showed.
	Time time.Time
}

// Fake returns the fake of that name. An unknown name ends the test.
func Fake(t testing.TB, name string) *Provider {
	t.Helper()
	need(t, "the fake "+name)
	must(t, order{Op: "fake", Fake: name})
	return &Provider{t, name}
}

// Script sets the answers to the next requests for a route, such as "POST /charges" or
// "GET /charges/{id}". It lasts until the end of the test that called Fake. That test
// fails if the route gets more requests than there are answers, or fewer.
func (p *Provider) Script(route string, answers ...Answer) {
	p.t.Helper()
	script := must(p.t, order{Op: "script", Fake: p.name, Route: route, Answers: answers}).Number
	p.t.Cleanup(func() {
		p.t.Helper()
		should(p.t, order{Op: "end script", Number: script, Over: p.t.Failed() || p.t.Skipped()})
	})
}

// Requests returns all that the fake has received from the test's process, oldest
// first. Repeats with the same Idempotency-Key are left out.
func (p *Provider) Requests() []Request {
	p.t.Helper()
	return must(p.t, order{Op: "requests", Fake: p.name}).Requests
}
