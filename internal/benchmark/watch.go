package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// thinking is the pause between saves, in which the watch vets.
const thinking = 3 * time.Second

// watch edits a package that no other imports. Then it saves 500 times, and
// prints what the process holds along the way.
func (b *bench) watch() (err error) {
	cmd := b.command(b.dir, b.assay, "test", "--watch", "--json")
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close(), cmd.Wait()) }()
	decoder, p := json.NewDecoder(out), b.packages-1
	answer := func(text string, want event.WatchEvent) time.Duration {
		start := time.Now()
		var e struct{ Data event.Summary }
		if text != "" && err == nil {
			err = b.write(sourceName(p, 0), text)
		}
		if err == nil {
			if err = decoder.Decode(&e); err == nil && e.Data.Watch.Event != want {
				err = fmt.Errorf("the answer is %s, not %s", e.Data.Watch.Event, want)
			}
		}
		return time.Since(start)
	}
	answer("", event.Ran)
	times := map[string][]time.Duration{}
	note := func(name string, took time.Duration) {
		times[name] = append(times[name], took)
		time.Sleep(thinking)
	}
	time.Sleep(2 * thinking)
	plain := source(p, 0, 0, 0)
	for range b.runs {
		note("a comment", answer(fmt.Sprintf("%s// %d\n", plain, rand.Int()), event.NothingToRerun))
		note("an unreached function", answer(source(p, 0, 0, rand.IntN(1e9)), event.NothingToRerun))
		note("a reached function", answer(source(p, 0, rand.IntN(1e9), 0), event.Ran))
		// The same kind of edit, unseen by the watch, for the go command alone.
		overlay := filepath.Join(b.top, "overlay.json")
		err = errors.Join(err, os.WriteFile(overlay+".go", []byte(source(p, 0, rand.IntN(1e9), 0)), 0o644),
			os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, filepath.Join(b.dir, sourceName(p, 0)), overlay+".go"), 0o644))
		start := time.Now()
		err = errors.Join(err, b.must(b.dir, "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSum0$", fmt.Sprintf("./p%d", p)))
		note("its bare build and run", time.Since(start))
		note("an undo", answer(plain, event.NothingToRerun))
	}
	for _, name := range []string{"a comment", "an undo", "an unreached function", "a reached function", "its bare build and run"} {
		fmt.Printf("  %-22s median %9.3f s\n", name, median(times[name]).Seconds())
	}
	for i := 1; i <= 500 && err == nil; i++ {
		if i%10 == 0 {
			answer(source(p, 0, rand.IntN(1e9), 0), event.Ran)
		} else {
			answer(source(p, 0, 0, rand.IntN(1e9)), event.NothingToRerun)
		}
		if i%100 == 0 {
			time.Sleep(thinking)
			fmt.Printf("  after %d saves: %s\n", i, holdings(cmd.Process.Pid))
		}
	}
	return err
}

// holdings describes a process, on Linux.
func holdings(pid int) string {
	dir := fmt.Sprintf("/proc/%d/", pid)
	status, _ := os.ReadFile(dir + "status")
	_, resident, _ := strings.Cut(string(status), "RssAnon:")
	resident, _, _ = strings.Cut(resident, "\n")
	descriptors, _ := os.ReadDir(dir + "fd")
	lists, _ := filepath.Glob(dir + "task/*/children")
	children := 0
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		children += len(strings.Fields(string(text)))
	}
	return fmt.Sprintf("%s, %d descriptors, %d children", strings.TrimSpace(resident), len(descriptors), children)
}
