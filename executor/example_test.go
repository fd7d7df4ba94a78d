package executor_test

import (
	"fmt"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/executor/remote"
)

var _, _ executor.Executor = local.Executor{}, remote.Executor{}

// A queue with one slot runs its jobs in the order of their ranks.
func ExampleQueue() {
	job := func(rank uint64, name string) executor.Job {
		return executor.Job{Rank: rank, Run: func() { fmt.Println(name) }}
	}
	queue := executor.NewQueue(1)
	queue.Add(job(3, "quick"), job(1, "failed last time"), job(2, "slow"))
	queue.Wait()
	// Output:
	// failed last time
	// slow
	// quick
}
