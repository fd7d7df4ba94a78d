// Command benchmark times assay beside other runners, in alternation, on a copy
// of any Go repository or on a generated one. It prints medians and ratios.
//
//	go run ./internal/benchmark -repo DIR unchanged edit replay clone everything
//	go run ./internal/benchmark -generate 500x20 unchanged
//
// gotestsum joins in if it is on PATH. The cases are listed by -help.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var cases = map[string]struct {
	about string
	run   func(*bench) error
}{
	"unchanged":  {"nothing changed, every cache warm", (*bench).unchanged},
	"edit":       {"one function edited, another each time", (*bench).edit},
	"replay":     {"the last -commits commits, in total", (*bench).replay},
	"clone":      {"a copy at a new path, every cache kept", (*bench).clone},
	"first":      {"a copy at a new path with an empty store, dependencies compiled", (*bench).first},
	"namesakes":  {"40 packages named list: an edit that all reach, and one that one reaches", (*bench).namesakes},
	"everything": {"every test run, builds warm", (*bench).everything},
	"sandbox":    {"every test run, with the sandbox and without", (*bench).sandbox},
	"watch":      {"from a save to the answer of --watch (needs -generate)", (*bench).watch},
	"bazel":      {"as many trivial shell tests under Bazel 7 (needs -generate)", (*bench).bazel},
	"database":   {"200 tests on 50 tables, beside pgtestdb on the server that -server names", (*bench).database},
	"cpu-all":    {"CPU time with every test run, beside the command of -native", (*bench).nativeEverything},
	"cpu-edit":   {"CPU time with one function in src edited, beside the command of -native", (*bench).nativeEdit},
}

func main() {
	b := &bench{}
	repo := flag.String("repo", "", "the repository to copy")
	shape := flag.String("generate", "", "generate a module of `PxT`: P packages with T tests each")
	flags := flag.String("flags", "", "flags for every runner, such as -short")
	flag.StringVar(&b.assay, "assay", "assay", "the binary to time")
	flag.StringVar(&b.native, "native", "", "the shell `command` that runs all the tests of a project in another language")
	flag.StringVar(&b.server, "server", "", "the URL of a PostgreSQL server that pgtestdb may fill")
	flag.StringVar(&b.top, "keep", "", "work in this absolute `folder` and keep it, so that the next benchmark there starts warm")
	flag.IntVar(&b.runs, "runs", 9, "runs of each runner in a case")
	flag.IntVar(&b.commits, "commits", 50, "commits to replay")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: benchmark [flags] CASE...")
		flag.PrintDefaults()
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			fmt.Fprintf(os.Stderr, "%-12s%s\n", name, cases[name].about)
		}
	}
	flag.Parse()
	if b.flags = strings.Fields(*flags); flag.NArg() == 0 || slices.ContainsFunc(flag.Args(), func(name string) bool { return cases[name].run == nil }) {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.main(*repo, *shape, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(1)
	}
}

func (b *bench) main(repo, shape string, names []string) (err error) {
	if b.top == "" {
		if b.top, err = os.MkdirTemp("", "benchmark"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(b.top)) }()
	}
	b.dir = filepath.Join(b.top, "work")
	if shape != "" {
		if _, err = fmt.Sscanf(shape, "%dx%d", &b.packages, &b.tests); err != nil {
			return err
		}
	}
	switch _, absent := os.Stat(b.dir); {
	case absent == nil:
	case repo != "":
		err = errors.Join(os.MkdirAll(b.top, 0o755), b.must(b.top, "cp", "-a", repo, b.dir))
	case shape != "":
		err = b.generate()
	}
	for _, name := range names {
		if err == nil {
			fmt.Printf("%s: %s\n", name, cases[name].about)
			err = cases[name].run(b)
		}
	}
	return err
}
