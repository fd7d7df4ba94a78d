package actions_test

import (
	"fmt"
	"log"
	"os"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
)

// files is the State of a project that has no code, only files with their text.
type files map[string]string

func (files) Snapshot() cas.Digest          { return cas.Digest{} }
func (files) Code(string) cas.Digest        { return cas.Digest{} }
func (f files) Path(name string) cas.Digest { return cas.Sum([]byte(f[name])) }

// A result is reused until a file that its run read has changed.
func Example() {
	dir, err := os.MkdirTemp("", "cache")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cache, err := actions.Open(dir)
	if err != nil {
		log.Panic(err)
	}

	greet := actions.Action{Name: "greet", Settings: actions.NewSettings(nil)}
	for _, project := range []files{
		{"name.txt": "world"},
		{"name.txt": "world", "README": "never read"},
		{"name.txt": "moon"},
	} {
		answers, err := cache.Lookup([]actions.Query{{Action: greet, State: project}})
		if err != nil {
			log.Panic(err)
		}
		answer := answers[0]
		if answer.Found && !answer.Result.Failed {
			fmt.Printf("cached: %s\n", answer.Result.Report)
			continue
		}

		result := actions.Result{Report: []byte("hello, " + project["name.txt"])}
		trace := actions.Trace{Paths: []actions.Input{{Name: "name.txt", Digest: project.Path("name.txt")}}}
		var batch actions.Batch
		batch.Add(answer, &trace, result)
		if err := cache.Commit(&batch); err != nil {
			log.Panic(err)
		}
		fmt.Printf("ran: %s\n", result.Report)
	}
	// Output:
	// ran: hello, world
	// cached: hello, world
	// ran: hello, moon
}
