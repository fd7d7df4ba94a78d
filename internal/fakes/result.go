package fakes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

const (
	// shownCalls is how many of the last calls, and of the last messages, a report has.
	shownCalls = 50
	// keptText is far more than shownText, so that a secret is still whole when it is looked for.
	keptText, shownText = 16 << 10, 200
)

// Result is what became of a world.
type Result struct {
	// Fakes names those that the process asked for or called.
	Fakes []string
	// Reached says that it connected to a fake, the proxy or the mail catcher.
	Reached bool
	// Distrusted says that a TLS handshake failed.
	Distrusted bool
	Failures   []Failure
	// Calls and Mail hold the last few. Clock words the last time that a test set, or is "".
	Calls, Mail []Call
	Clock       string
}

// Failure is one that a test's world has with it. With no Code, it only explains the test's own.
type Failure struct {
	Code          event.Code
	Test, Message string
}

// Call is one line of a report.
type Call struct{ What, Outcome, Body string }

func (c Call) bounded() Call {
	for _, text := range []*string{&c.What, &c.Outcome, &c.Body} {
		*text = strings.Clone((*text)[:min(len(*text), keptText)])
	}
	return c
}

func (w *World) note(c Call) {
	w.calls = append(slices.Delete(w.calls, 0, max(len(w.calls)+1-shownCalls, 0)), c.bounded())
}

// Blame fails a test for what it did to its world, whatever it made of that. The first
// such cause comes before the test's own failure, which it often explains.
func (r Result) Blame(v *event.Verdict) {
	if len(r.Failures) == 0 {
		return
	}
	*v = v.Edited(func(v *event.Verdict) {
		for _, f := range slices.Backward(r.Failures) {
			// A test has a copy of the failure of its first subtest that failed.
			if f.Test != v.Name && (!strings.HasPrefix(f.Test, v.Name+"/") || failsEarlier(*v, f.Test)) {
				continue
			}
			v.Status, v.SkipReason, v.Failure = event.Failed, "", cmp.Or(v.Failure, &event.Failure{Code: event.AssertionFailed})
			if v.Failure.Code = cmp.Or(f.Code, v.Failure.Code); !strings.Contains(v.Failure.Message, f.Message) {
				v.Failure.Message = strings.TrimSpace(f.Message + "\n" + v.Failure.Message)
			}
		}
	})
}

// failsEarlier reports whether a test's first failed subtest is not on the way to the one with a name.
func failsEarlier(v event.Verdict, name string) bool {
	i := slices.IndexFunc(v.Subtests, func(sub event.Verdict) bool { return sub.Status == event.Failed })
	return i >= 0 && !strings.HasPrefix(name+"/", v.Subtests[i].Name+"/")
}

// Attachments gives what the world has to say of a failure.
func (r Result) Attachments(redact func(string) string) (attachments []event.Attachment) {
	short := func(text string) string {
		runes := []rune(strings.Join(strings.Fields(redact(text)), " "))
		if len(runes) > shownText {
			return string(runes[:shownText]) + "..."
		}
		return string(runes)
	}
	add := func(title, between string, calls []Call) {
		var lines []string
		for _, c := range calls {
			if lines = append(lines, short(c.What)+between+short(c.Outcome)); c.Body != "" {
				lines = append(lines, "  "+short(c.Body))
			}
		}
		if lines != nil {
			attachments = append(attachments, event.Attachment{Title: title, Text: strings.Join(lines, "\n")})
		}
	}
	add("calls", " -> ", r.Calls)
	add("mail", ": ", r.Mail)
	if r.Clock != "" {
		attachments = append(attachments, event.Attachment{Title: "clock", Text: r.Clock})
	}
	return attachments
}
