// Package timeline records when each part of a run began and ended, for --profile.
package timeline

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// Profile records when each stage and action of a run began and ended, as a
// trace that Perfetto and chrome://tracing open.
type Profile struct {
	start     time.Time
	intervals []interval
	// open holds the place in intervals of each interval that has not ended.
	open map[intervalKey]int
	// busy says which rows of each track are taken.
	busy map[int][]bool
	// ends holds when each row of the tools' track last came free.
	ends []time.Time
}

type intervalKey struct {
	track int
	name  string
}

// interval is a complete event of the Trace Event Format. Times are in microseconds.
type interval struct {
	Name     string            `json:"name"`
	Phase    string            `json:"ph"`
	Track    int               `json:"pid"`
	Row      int               `json:"tid"`
	Start    int64             `json:"ts"`
	Duration int64             `json:"dur"`
	Args     map[string]string `json:"args,omitempty"`
}

const (
	stagesTrack = iota + 1
	buildsTrack
	testsTrack
	actionsTrack
	toolsTrack
)

// New follows a run that began at start.
func New(start time.Time) *Profile {
	p := &Profile{start: start, open: map[intervalKey]int{}, busy: map[int][]bool{}}
	for track, name := range []string{"stages", "packages waiting for their build", "tests", "declared actions", "compiles, vets, links and look-ups"} {
		p.intervals = append(p.intervals, interval{Name: "process_name", Phase: "M", Track: track + 1, Args: map[string]string{"name": name}})
	}
	p.begin(stagesTrack, "plan and look up")
	p.intervals[len(p.intervals)-1].Start = 0
	return p
}

func (p *Profile) begin(track int, name string) {
	if _, ok := p.open[intervalKey{track, name}]; ok {
		return
	}
	row := slices.Index(p.busy[track], false)
	if row < 0 {
		row, p.busy[track] = len(p.busy[track]), append(p.busy[track], false)
	}
	p.busy[track][row], p.open[intervalKey{track, name}] = true, len(p.intervals)
	p.intervals = append(p.intervals, interval{Name: name, Phase: "X", Track: track, Row: row + 1, Start: time.Since(p.start).Microseconds()})
}

func (p *Profile) end(key intervalKey, args map[string]string) {
	if i, ok := p.open[key]; ok {
		s := &p.intervals[i]
		s.Duration, s.Args, p.busy[key.track][s.Row-1] = time.Since(p.start).Microseconds()-s.Start, args, false
		delete(p.open, key)
	}
}

// Event takes one step of the run.
func (p *Profile) Event(e event.Event) {
	switch e := e.(type) {
	case event.Making:
		p.begin(actionsTrack, e.Name)
	case event.Made:
		a := e.Action
		p.end(intervalKey{actionsTrack, a.Name}, map[string]string{"cached": strconv.FormatBool(a.Cached), "failed": strconv.FormatBool(a.Failed), "reason": a.Reason})
	case event.Planned:
		p.end(intervalKey{stagesTrack, "plan and look up"}, nil)
		p.begin(stagesTrack, "build, run and record")
	case event.Building:
		for key := range p.open {
			if _, still := slices.BinarySearch(e.Packages, key.name); key.track == buildsTrack && !still {
				p.end(key, nil)
			}
		}
		for _, name := range e.Packages {
			p.begin(buildsTrack, name)
		}
	case event.Timed:
		row := slices.IndexFunc(p.ends, e.Began.After)
		if row < 0 {
			row, p.ends = len(p.ends), append(p.ends, e.Ended)
		}
		p.ends[row], p.intervals = e.Ended, append(p.intervals, interval{
			Name: e.Kind + " " + e.Name, Phase: "X", Track: toolsTrack, Row: row + 1,
			Start: e.Began.Sub(p.start).Microseconds(), Duration: e.Ended.Sub(e.Began).Microseconds(), Args: map[string]string{"note": e.Note},
		})
	case event.Started:
		p.begin(testsTrack, e.ID)
	case event.Counted:
		p.end(intervalKey{testsTrack, e.ID}, nil)
	case event.Finished:
		p.end(intervalKey{testsTrack, e.Test.ID}, map[string]string{"status": string(e.Test.Status), "kind": e.Test.Kind, "reason": e.Test.Reason})
	}
}

// Bytes ends whatever is open and returns the trace.
func (p *Profile) Bytes() []byte {
	for key := range p.open {
		p.end(key, nil)
	}
	text, _ := json.Marshal(map[string][]interval{"traceEvents": p.intervals}) // Strings and numbers always encode.
	return text
}
