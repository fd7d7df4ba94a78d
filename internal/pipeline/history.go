package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

const (
	// flakeScope stands for a checkout in the records of flakes, which all checkouts share.
	flakeScope = "\x00flakes"
	// trustedAfter is how many passes in a row let a flaky test be cached again.
	trustedAfter = 10
)

// standingScope stands for a checkout in the records of the failures under a
// request's arguments. A pass under other arguments leaves those standing.
func (p *plan) standingScope() string {
	words := append(golang.Variant(p.request.Flags), cas.Join(p.request.Args...).String())
	for _, input := range newEnvironment(nil, p.config.Settings(func(int) bool { return false }), p.request.Env).inputs {
		words = append(words, input.Name+input.Digest.String())
	}
	slices.Sort(words)
	return p.Root + "\x00failures " + cas.Join(words...).String()
}

// noteStanding records whether a test fails under the run's arguments.
func (r *run) noteStanding(id string, failed bool) {
	if failed || r.standing[id].Result.Failed {
		r.recorder.write(func(b *actions.Batch) {
			b.SetLast(r.standingIn, id, actions.Last{Result: actions.Result{Failed: failed}}, nil)
		})
	}
}

func flakeName(t *task, test string) string { return t.group.Path + ":" + test }

// passesOwed is how many more passes in a row a test needs before it is cached. It is 0 for most.
func (p *plan) passesOwed(t *task, test string) int {
	if len(p.flakes) == 0 {
		return 0
	}
	return int(store.NewDecoder(p.flakes[flakeName(t, test)].Result.Report).Int())
}

// knownFlake says why a task with a flaky test must run, or is "".
func (p *plan) knownFlake(t *task) string {
	for _, test := range t.tests {
		if owed := p.passesOwed(t, test.Name); owed > 0 {
			return fmt.Sprintf("%s is flaky, and has passed %d of the %d times in a row that caching needs", test.Name, trustedAfter-owed, trustedAfter)
		}
	}
	return ""
}

// noteFlakes updates what an attempt's tests owe, and reports whether any still does.
func (r *run) noteFlakes(a *attempt) (owing bool) {
	t := a.task
	if !t.rules.Cache || r.request.Write {
		return false
	}
	// The stored result is one for the same inputs.
	earlier := map[string]event.Status{}
	for _, rep := range t.stored {
		earlier[rep.verdict.Name] = rep.verdict.Status
	}
	for i, rep := range a.reports {
		name, status := rep.verdict.Name, rep.verdict.Status
		owed := r.passesOwed(t, name)
		now := owedAfter(owed, earlier[name], status, t.narrowed())
		if owed == 0 && now > 0 {
			d := event.Warnf(event.KnownFlake, "has both failed and passed on the same inputs")
			r.notice(d.WithHelp(fmt.Sprintf("it is not cached until it has passed %d times in a row", trustedAfter)), t.tests[i].id)
		}
		if owing = owing || now > 0; now != owed {
			var e store.Encoder
			e.Int(int64(now))
			r.recorder.write(func(b *actions.Batch) {
				b.SetLast(flakeScope, flakeName(t, name), actions.Last{Result: actions.Result{Report: e}}, nil)
			})
		}
	}
	return owing
}

// owedAfter gives the passes that a test owes after a verdict. earlier is its
// verdict on the same inputs, or "". partial says that only some subtests ran.
func owedAfter(owed int, earlier, now event.Status, partial bool) int {
	switch {
	case now == event.Flaky, now == event.Failed && (owed > 0 || earlier == event.Passed):
		return trustedAfter
	case now == event.Passed && earlier == event.Failed:
		return trustedAfter - 1
	case !failing(now) && !partial:
		return max(owed-1, 0)
	}
	return owed
}

// errNoSubtests is the error for a -run that reaches no subtest, or nil.
func (r *run) errNoSubtests() error {
	var parents []string
	for _, g := range r.groups {
		for _, t := range g.tasks {
			for _, test := range t.tests {
				if v := r.verdicts[test.id].Verdict; g.pkg == nil || v.Status != event.Passed || g.Options.Reaches(v) {
					if test.listed() {
						return nil
					}
				} else {
					parents = append(parents, test.id)
				}
			}
		}
	}
	if parents == nil {
		return nil
	}
	slices.SortFunc(parents, strings.Compare)
	return event.Errorf(event.NoTests, "no subtest of %s matches -run", some(parents)).WithHelp("`assay test -v` without -run shows the subtests there are")
}
