package lsp

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

const runCommand = "assay.run"

// target is runCommand's one argument. Without a Test it means the whole file.
type target struct {
	URI  uri    `json:"uri"`
	Test string `json:"test,omitempty"`
}

// run is a command that is waiting for its turn or being carried out.
type run struct {
	root, file, test string
	cancel           context.CancelFunc
	// finished holds the names of the tests that have their verdict.
	finished map[string]bool
}

// awaits reports whether a run has yet to give a verdict on a test, or with no
// name on the whole file. The mutex must be held.
func (s *server) awaits(file, test string) bool {
	for _, r := range s.runs {
		if r.file == file && (r.test == "" || r.test == test) && !r.finished[test] {
			return true
		}
	}
	return false
}

// execute answers with the run's counts once it has ended.
func (s *server) execute(c call, p command) {
	s.mu.Lock()
	file := ""
	if len(p.Arguments) == 1 {
		file = s.locate(p.Arguments[0].URI)
	}
	if p.Command != runCommand || file == "" || s.runs[c.ID] != nil || s.phase != serving {
		s.mu.Unlock()
		c.refuse(jsonrpc2.CodeInvalidParams, "the one command is "+runCommand+`, with one argument: {"uri": FILE, "test": NAME}`)
		return
	}
	ctx, cancel := context.WithCancel(c.ctx)
	r := &run{root: detect.FindRoot(filepath.Dir(file)), file: file, test: p.Arguments[0].Test, cancel: cancel, finished: map[string]bool{}}
	for _, earlier := range s.runs {
		if earlier.file == r.file && earlier.test == r.test {
			earlier.cancel() // Asking again is how to get out of a test that hangs.
		}
	}
	doc, open := s.documents[p.Arguments[0].URI]
	s.runs[c.ID] = r
	s.active.Add(1)
	s.refresh()
	s.mu.Unlock()
	s.rescan()

	go func() {
		defer cancel()
		unsaved := open && !slices.Equal(trimmed(doc.text), trimmed(savedText(file)))
		summary := s.carryOut(ctx, r)
		s.mu.Lock()
		delete(s.runs, c.ID)
		s.refresh()
		s.mu.Unlock()
		// A client that no longer reads must not keep the server from ending.
		s.active.Done()
		if ctx.Err() != nil {
			c.refuse(codeCancelled, "the run was cancelled")
			return
		}
		c.show(sumUp(cmp.Or(r.test, filepath.Base(file)), summary, unsaved))
		reply(c, summary.Counts)
	}()
}

// trimmed leaves out the final newline, which some editors add to what they send.
func trimmed(t *text) []string {
	lines := t.lines()
	if lines[len(lines)-1] == "" {
		return lines[:len(lines)-1]
	}
	return lines
}

// carryOut runs in a session of its own, just as `assay test` would.
func (s *server) carryOut(ctx context.Context, r *run) event.Summary {
	s.mu.Lock()
	w := s.workspaces[r.root]
	s.mu.Unlock()
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return event.Summary{}
	}
	session, err := pipeline.Open(filepath.Dir(r.file), s.Isolation)
	if err != nil {
		return event.Summary{Diagnostics: []event.Diagnostic{pipeline.Diagnose(err)}}
	}
	request := s.Request
	if request.Targets = []string{r.file}; r.test != "" {
		request.Targets = []string{testID(r.root, r.file, r.test)}
	}
	summary := session.Test(ctx, request, func(e event.Event) {
		if finished, ok := e.(event.Finished); ok && finished.Test.Status != event.NotRun {
			s.mu.Lock()
			defer s.mu.Unlock()
			w.own[finished.Test.ID], r.finished[finished.Test.Name] = finished.Test, true
			s.refresh()
		}
	})
	if err := session.Close(); err != nil {
		s.log.Print(err)
	}
	if s.reload(w); ctx.Err() == nil {
		s.noteProblems(w, summary)
	}
	return summary
}

func (s *server) noteProblems(w *checkout, summary event.Summary) {
	var problems []problem
	for _, d := range summary.Diagnostics {
		if d.File != "" {
			d.File = workspace.Path(w.root, d.File)
			problems = append(problems, problem{d, savedText(d.File).line(d.Line)})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w.problems, w.unbuilt = problems, nil
	for _, test := range summary.Tests {
		if test.Status == event.NotRun {
			w.unbuilt = append(w.unbuilt, test.ID)
			delete(w.own, test.ID)
		}
	}
}

// sumUp words a run in one line, since an editor may stop for a longer message.
func sumUp(subject string, summary event.Summary, unsaved bool) (severity, string) {
	c := summary.Counts
	level, message := severityInfo, tally(map[event.Status]int{event.Failed: c.Failed, event.Flaky: c.Flaky, event.Passed: c.Passed, event.Skipped: c.Skipped})
	if c.Total > 0 && c.Cached == c.Total {
		message += " (cached)"
	}
	if c.Failed > 0 || unsaved {
		level = severityWarning
	}
	if i := slices.IndexFunc(summary.Diagnostics, event.Diagnostic.IsError); i >= 0 {
		d := summary.Diagnostics[i]
		level = severityError
		switch message, _, _ = strings.Cut(d.Message, "\n"); {
		case d.Code == event.NoTests:
			message = "no such test is built from the saved files with the server's flags"
		case d.File != "":
			message = d.File + ": " + message
		case d.Help != "":
			message += "; " + d.Help
		}
	}
	if unsaved {
		message += "; unsaved changes were not run"
	}
	return level, subject + ": " + message
}

func (s *server) cancelRun(id jsonrpc2.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.runs[id]; r != nil {
		r.cancel()
	}
}

// stopRuns returns once every run has cleaned up. No other starts afterwards.
func (s *server) stopRuns() {
	s.mu.Lock()
	s.phase = shutDown
	for _, r := range s.runs {
		r.cancel()
	}
	s.mu.Unlock()
	s.active.Wait()
}
