package remote_test

import (
	"context"
	"fmt"
	"log"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote"
)

// One machine shares a result, and another finds it.
func Example() {
	ctx := context.Background()
	address, stop := startCache() // A real one has an address such as grpcs://cache.example.com.
	defer stop()
	key := actions.Action{Name: "greet", Settings: actions.NewSettings(nil)}.Key()

	here, err := remote.Open(remote.Options{Cache: address})
	if err != nil {
		log.Panic(err)
	}
	defer here.Close()
	err = here.Share(ctx, []actions.Run{{
		Key:    key,
		Trace:  &actions.Trace{Paths: []actions.Input{{Name: "name.txt", Digest: cas.Sum([]byte("world"))}}},
		Result: actions.Result{Report: []byte("hello, world")},
	}})
	if err != nil {
		log.Panic(err)
	}

	there, err := remote.Open(remote.Options{Cache: address})
	if err != nil {
		log.Panic(err)
	}
	defer there.Close()
	err = there.Find(ctx, []actions.Key{key}, func(_ int, run actions.Run) bool {
		// Take a run only if its trace holds on this machine: see actions.Cache.Admits.
		fmt.Printf("%q holds while %s is unchanged\n", run.Result.Report, run.Trace.Paths[0].Name)
		return true
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: "hello, world" holds while name.txt is unchanged
}
