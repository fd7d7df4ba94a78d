package executor

import (
	"container/heap"
	"sync"
)

// Queue runs jobs, a fixed number at a time, lowest rank first. Jobs may be
// added while others run, also by a job.
type Queue struct {
	mu          sync.Mutex
	free, extra int
	waiting     jobs
	active      sync.WaitGroup
}

// Job is a piece of work and its place in the order.
type Job struct {
	Rank uint64
	Run  func()
}

// NewQueue runs up to width jobs at once.
func NewQueue(width int) *Queue { return &Queue{free: max(width, 1)} }

// Add queues all the jobs before it starts any, so their order holds.
func (q *Queue) Add(added ...Job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, job := range added {
		heap.Push(&q.waiting, job)
	}
	for n := min(q.free, len(q.waiting)); n > 0; n-- {
		q.free--
		q.active.Go(q.work)
	}
}

func (q *Queue) work() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		job := heap.Pop(&q.waiting).(Job)
		q.mu.Unlock()
		job.Run()
		q.mu.Lock()
	}
	q.free++
}

// Overtake starts the next job now, beyond the queue's width, unless limit jobs
// that were started that way are still running.
func (q *Queue) Overtake(limit int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 || q.extra >= limit {
		return
	}
	job := heap.Pop(&q.waiting).(Job)
	q.extra++
	q.active.Go(func() {
		job.Run()
		q.mu.Lock()
		defer q.mu.Unlock()
		q.extra--
	})
}

// Wait returns once every job has ended. Only jobs may call Add meanwhile.
func (q *Queue) Wait() { q.active.Wait() }

type jobs []Job

func (j jobs) Len() int           { return len(j) }
func (j jobs) Less(a, b int) bool { return j[a].Rank < j[b].Rank }
func (j jobs) Swap(a, b int)      { j[a], j[b] = j[b], j[a] }
func (j *jobs) Push(job any)      { *j = append(*j, job.(Job)) }
func (j *jobs) Pop() any {
	last := (*j)[len(*j)-1]
	*j = (*j)[:len(*j)-1]
	return last
}
