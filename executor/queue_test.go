package executor

import (
	"slices"
	"testing"
)

func TestJobsRunInOrderOfRank(t *testing.T) {
	q := NewQueue(1)
	var order []uint64
	var jobs []Job
	for _, rank := range []uint64{3, 1, 4, 2} {
		jobs = append(jobs, Job{rank, func() { order = append(order, rank) }})
	}
	q.Add(jobs...)
	q.Wait()
	if !slices.Equal(order, []uint64{1, 2, 3, 4}) {
		t.Errorf("got %v", order)
	}
}

func TestOvertakingIsBounded(t *testing.T) {
	q, started, release := NewQueue(1), make(chan bool, 4), make(chan bool)
	job := Job{Run: func() { started <- true; <-release }}
	q.Add(job, job, job, job)
	<-started
	for range 5 {
		q.Overtake(2)
	}
	<-started
	<-started
	if len(q.waiting) != 1 {
		t.Errorf("%d jobs wait, want 1", len(q.waiting))
	}
	close(release)
	q.Wait()
}
