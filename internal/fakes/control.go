package fakes

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
)

// order and reply are what package assaytest sends and gets, one of each on a connection.
// Released versions of it must keep working: add fields and ops, and change none.
type order struct {
	Op, Test    string
	Fake, Route string
	Answers     []Answer
	Number      int
	Time        time.Time
	Text        string
	// Over says that the test has failed or skipped.
	Over bool
}

type reply struct {
	Error    string
	Number   int
	Requests []Request
	Messages []Message
	Steps    []string
}

func (w *World) serveControl(conn net.Conn) {
	if conn = w.enter(conn); conn == nil {
		return
	}
	defer func() { _ = conn.Close() }()
	var o order
	if gob.NewDecoder(io.LimitReader(conn, totalLimit)).Decode(&o) != nil {
		return
	}
	w.mu.Lock()
	if w.ended {
		w.mu.Unlock()
		return
	}
	w.busy.Add(1)
	w.mu.Unlock()
	defer w.busy.Done()
	r, err := w.obey(o)
	if err != nil {
		r.Error = err.Error()
	}
	_ = gob.NewEncoder(conn).Encode(r) // The test notices.
}

// obey carries out the orders that take long, and so must not hold the lock throughout.
func (w *World) obey(o order) (r reply, err error) {
	switch o.Op {
	case "script":
		s, err := w.newScript(o)
		if err != nil {
			return r, fmt.Errorf("fake %s: %w", o.Fake, err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lastScript++
		s.number = w.lastScript
		w.scripts = append(w.scripts, s)
		return reply{Number: s.number}, nil
	case "clock", "end clock":
		return r, w.setClock(o.Time, o.Op == "clock")
	case "count":
		return r, w.beginCrashes()
	case "crash":
		return r, w.arm(o.Number)
	case "recover":
		return r, w.disarm()
	case "end crash":
		return r, w.endCrashes(o.Test, o.Text)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.obeyAtOnce(o)
}

func (w *World) obeyAtOnce(o order) (r reply, err error) {
	switch o.Op {
	case "fake":
		err = w.find(o.Fake)
	case "requests":
		r.Requests = w.requests[o.Fake]
	case "end script":
		// One that a crash test's action made has gone with its round.
		if i := w.scriptAt(o.Number); i >= 0 {
			r.Error, w.scripts = w.judge(w.scripts[i], o.Over), slices.Delete(w.scripts, i, i+1)
		}
	case "mail":
		if r.Messages = w.messages; w.Mail.Port == 0 {
			err = fmt.Errorf("no mail is caught: add [mail] to %s, with the port that the code sends to", config.Name)
		}
	case "backward":
		w.fail(event.ClockBackward, o.Test, o.Text)
	case "steps":
		r.Steps = w.moments()
	default:
		err = fmt.Errorf("this assay is too old for this version of assaytest, which asks for %q: update assay", o.Op)
	}
	return r, err
}

func (w *World) find(fake string) error {
	w.used[fake] = true
	if _, ok := w.Fakes[fake]; !ok {
		known := "it has none"
		if len(w.Fakes) > 0 {
			known = "it has " + strings.Join(slices.Sorted(maps.Keys(w.Fakes)), ", ")
		}
		return fmt.Errorf("unknown fake %q: %s has no [fake.%s]; %s", fake, config.Name, fake, known)
	} else if w.unserved != "" {
		return errors.New(w.unserved)
	}
	return nil
}

// setClock follows a test's clock while that runs.
func (w *World) setClock(now time.Time, running bool) error {
	w.mu.Lock()
	if w.now = w.Start; running {
		w.now, w.result.Clock = now, now.Format(time.RFC3339Nano)
		if moved := now.Sub(w.Start); moved != 0 {
			w.result.Clock += fmt.Sprintf(", %v after its start", moved)
		}
	}
	w.mu.Unlock()
	if w.Database == nil {
		return nil
	}
	return w.Database.SetClock(now)
}
