package fakes

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/fakes/openapi"
)

// Answer is as in package assaytest.
type Answer struct {
	Status int
	Header http.Header
	Body   string
	Delay  time.Duration
	Drop   bool
	// refused marks assay's own answer to a request that it cannot serve.
	refused bool
}

// Request is as in package assaytest.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         string
	Time         time.Time
	// escaped is the path as it was sent. Only there is a %2F within its segment.
	escaped string
}

// script is one call of assaytest's Script.
type script struct {
	number     int
	fake, test string
	route      openapi.Route
	answers    []Answer
	// asked counts its requests, also those past its last answer.
	asked int
}

// replayKey identifies the repeats of a request.
type replayKey struct{ fake, method, path, key string }

// replay is what they get. script is the number of the one that gave it, or 0.
type replay struct {
	Answer
	script int
}

// respond decides what a fake does with a request, and returns the clock's time too.
func (w *World) respond(fake string, r Request) (Answer, time.Time) {
	// A large file takes a while to read, and that must not hold up other connections.
	contract, broken := w.Contract(fake)
	change := ""
	if !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}, r.Method) {
		change = r.Method + " " + r.Path
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.used[fake], r.Time = true, w.now
	arrives, answered := w.pass(change)
	if !arrives {
		return Answer{Drop: true}, w.now
	}

	key := replayKey{fake, r.Method, r.Path, r.Header.Get("Idempotency-Key")}
	first, repeat := w.replays[key]
	answer, source, s := first.Answer, "a repeat, by its Idempotency-Key", w.scriptFor(fake, r)
	// A repeat must not get past a route that is forbidden, nor bring one subtest's answer to the next one's script.
	if s != nil && (len(s.answers) == 0 || first.script != 0 && w.scriptAt(first.script) < 0) {
		repeat = false
	}
	if broken != nil {
		answer, source = Answer{Drop: true}, broken.Error()
	} else if !repeat {
		if err := w.admit(len(r.Body)); err != nil {
			answer, source = refusal(http.StatusRequestEntityTooLarge, "the request is %v", err), err.Error()
		} else {
			w.requests[fake] = append(w.requests[fake], r)
			if answer, source = w.choose(s, fake, contract, r); key.key != "" && change != "" && tookEffect(answer) {
				w.replays[key] = replay{Answer{Status: answer.Status, Header: answer.Header, Body: answer.Body}, cmp.Or(s, &script{}).number}
			}
		}
	}
	outcome := strconv.Itoa(cmp.Or(answer.Status, http.StatusOK))
	if answer.Drop = answer.Drop || !answered; answer.Drop {
		outcome = "dropped"
	}
	w.note(Call{What: fake + ": " + r.Method + " " + r.Path, Outcome: outcome + " (" + source + ")", Body: r.Body})
	if !answered {
		w.noteCrash()
	}
	return answer, w.now
}

// tookEffect is false for a refusal, and for the answers that ask a client to try again.
func tookEffect(a Answer) bool {
	return !a.refused && a.Status < 500 && a.Status != http.StatusRequestTimeout && a.Status != http.StatusTooManyRequests && (!a.Drop || a.Status != 0)
}

// choose returns the answer to a new request, and where that came from. s is its script, or nil.
func (w *World) choose(s *script, fake string, contract *openapi.Contract, r Request) (_ Answer, source string) {
	if s != nil {
		if s.asked++; s.asked > len(s.answers) {
			return refusal(http.StatusBadRequest, "the script for %s has no answer left", s.route), "no answer left"
		}
		return s.answers[s.asked-1], "scripted"
	}
	if d := w.Fakes[fake].Default; d != nil {
		answer := Answer{Status: d.Status, Body: d.Body, Header: http.Header{}}
		for name, value := range d.Headers {
			answer.Header.Set(name, value)
		}
		return answer, "default"
	}
	why := "it has no script for that, and no default"
	if contract != nil {
		example, err := contract.Example(r.Method, r.Path, w.now)
		if err != nil && r.escaped != r.Path {
			example, err = contract.Example(r.Method, r.escaped, w.now)
		}
		if err == nil {
			answer := Answer{Status: example.Status, Body: example.Body}
			if example.ContentType != "" {
				answer.Header = http.Header{"Content-Type": {example.ContentType}}
			}
			return answer, "from " + w.Fakes[fake].OpenAPI
		}
		why = err.Error()
	}
	return refusal(http.StatusNotFound, "the fake %s cannot answer %s %s: %s", fake, r.Method, r.Path, why), why
}

// scriptFor prefers the most exact route, then a subtest's script to its parent's, and then the oldest with an answer left.
func (w *World) scriptFor(fake string, r Request) (best *script) {
	for i := range w.scripts {
		s := &w.scripts[i]
		if s.fake != fake || !s.route.Matches(r.Method, r.Path) && !s.route.Matches(r.Method, r.escaped) {
			continue
		}
		if best == nil || s.outranks(best) {
			best = s
		}
	}
	return best
}

func (s *script) outranks(older *script) bool {
	if s.route.Exactness != older.route.Exactness {
		return s.route.Exactness > older.route.Exactness
	}
	return strings.HasPrefix(s.test, older.test+"/") || older.asked >= len(older.answers) && !strings.HasPrefix(older.test, s.test+"/")
}

// scriptAt returns the index of the script with a number, or -1 if that has ended.
func (w *World) scriptAt(number int) int {
	return slices.IndexFunc(w.scripts, func(s script) bool { return s.number == number })
}

// newScript checks a script's route and answers.
func (w *World) newScript(o order) (script, error) {
	route, err := openapi.ParseRoute(o.Route)
	if err != nil {
		return script{}, err
	}
	contract, err := w.Contract(o.Fake)
	if err == nil && contract != nil && !contract.Has(route) {
		err = fmt.Errorf("%s has no operation %s", w.Fakes[o.Fake].OpenAPI, route)
	}
	if err != nil {
		return script{}, err
	}
	for i, a := range o.Answers {
		status := cmp.Or(a.Status, http.StatusOK)
		if status < 200 || status > 599 || a.Delay < 0 {
			return script{}, fmt.Errorf("answer %d to %s needs a Status from 200 to 599, and no negative Delay", i+1, route)
		} else if contract == nil || a.Drop && a.Status == 0 {
			continue
		}
		response := openapi.Response{Status: status, Body: a.Body}
		for name, values := range a.Header {
			if strings.EqualFold(name, "Content-Type") && len(values) > 0 {
				response.ContentType = values[0]
			}
		}
		if err := contract.Check(route, response); err != nil {
			return script{}, fmt.Errorf("answer %d to %s does not fit %s: %w", i+1, route, w.Fakes[o.Fake].OpenAPI, err)
		}
	}
	return script{fake: o.Fake, test: o.Test, route: route, answers: o.Answers}, nil
}

// judge fails a script's test if it was not followed, and says why. Answers that are
// left do not count against a test that was cut short.
func (w *World) judge(s script, cutShort bool) string {
	if s.asked == len(s.answers) || cutShort && s.asked < len(s.answers) {
		return ""
	}
	code := event.FakeUnused
	if s.asked > len(s.answers) {
		code = event.FakeExhausted
	}
	message := fmt.Sprintf("the fake %s got %s for %s, and its script has %s", s.fake, count(s.asked, "request"), s.route, count(len(s.answers), "answer"))
	w.fail(code, s.test, message)
	return message
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
