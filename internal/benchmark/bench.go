package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// bench is a scratch copy of a module, with a store of its own.
type bench struct {
	assay, server   string
	native          string
	flags           []string
	runs, commits   int
	packages, tests int
	top, dir        string
}

// runner is one command that is timed.
type runner struct {
	name  string
	args  []string
	times []time.Duration
	// byCPU says that those are CPU times, of all its processes.
	byCPU bool
	// peak is the largest resident size of any of its processes, in KiB on Linux.
	peak int64
	// failures counts the runs that ended with a failed test or build.
	failures int
}

// runners returns assay and its peers. fresh makes them run every test.
func (b *bench) runners(fresh bool) []*runner {
	flags := append(slices.Clone(b.flags), "./...")
	if fresh {
		flags = append([]string{"-count=1"}, flags...)
	}
	all := []*runner{
		{name: "assay", args: append([]string{b.assay, "test"}, flags...)},
		{name: "go test", args: append([]string{"go", "test"}, flags...)},
	}
	if _, err := exec.LookPath("gotestsum"); err == nil {
		all = append(all, &runner{name: "gotestsum", args: append([]string{"gotestsum", "--"}, flags...)})
	}
	return all
}

func (b *bench) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "ASSAY_CACHE_DIR="+filepath.Join(b.top, "store"))
	return cmd
}

func (b *bench) must(dir string, args ...string) error {
	if out, err := b.command(dir, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", args, err, out[max(len(out)-2000, 0):])
	}
	return nil
}

// round times each runner once. They must agree on whether the tests pass.
func (b *bench) round(dir string, runners []*runner) error {
	var outputs [][]byte
	failures := 0
	// Whoever goes first may warm something for the others, so they take turns.
	first := len(runners[0].times)
	for i := range runners {
		r := runners[(first+i)%len(runners)]
		cmd, start := b.command(dir, r.args...), time.Now()
		out, err := cmd.CombinedOutput()
		out = out[max(len(out)-2000, 0):]
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
			failures, r.failures, outputs = failures+1, r.failures+1, append(outputs, out)
		} else if err != nil {
			return fmt.Errorf("%s: %w\n%s", r.name, err, out)
		}
		spent := time.Since(start)
		if r.byCPU {
			spent = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		r.times = append(r.times, spent)
		r.peak = max(r.peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	if failures > 0 && failures < len(runners) {
		return fmt.Errorf("the runners disagree:\n%s", bytes.Join(outputs, nil))
	}
	return nil
}

// compare warms the runners, then times a round after each call of prepare,
// which returns the folder to run in.
func (b *bench) compare(runners []*runner, rounds int, prepare func(i int) (string, error)) error {
	for range 2 {
		if err := b.round(b.dir, runners); err != nil {
			return err
		}
	}
	for _, r := range runners {
		r.times, r.peak, r.failures = nil, 0, 0
	}
	for i := range rounds {
		dir, err := b.dir, error(nil)
		if prepare != nil {
			dir, err = prepare(i)
		}
		if err == nil {
			err = b.round(dir, runners)
		}
		if err != nil {
			return err
		}
	}
	b.print(runners)
	return nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func total(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum
}

func (b *bench) print(runners []*runner) {
	first := runners[0].times
	for _, r := range runners {
		fmt.Printf("  %-22s median %9.3f s  total %8.2f s  peak %4d MB", r.name, median(r.times).Seconds(), total(r.times).Seconds(), r.peak>>10)
		if r != runners[0] {
			fmt.Printf("  ratio of medians %.3f, of totals %.3f", median(first).Seconds()/median(r.times).Seconds(), total(first).Seconds()/total(r.times).Seconds())
		}
		if r.failures > 0 {
			fmt.Printf("  FAILED in %d of %d runs, and no runner caches a failure", r.failures, len(r.times))
		}
		fmt.Println()
	}
	var size int64
	_ = filepath.WalkDir(filepath.Join(b.top, "store"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "programs" || entry.Name() == "compiled" {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return nil
	})
	fmt.Printf("  store, binaries and compiled packages aside: %.1f MB\n", float64(size)/1e6)
}

func (b *bench) write(name, text string) error {
	path := filepath.Join(b.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}
