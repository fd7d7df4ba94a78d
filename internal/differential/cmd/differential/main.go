// Command differential checks an assay binary's verdicts against `go test` on
// random edits to a Go module.
//
//	differential run [flags] MODULE_DIR [flags for both assay and go test]
//	differential replay BINARY EVIDENCE_DIR
//	differential sum JOURNAL...
//
// run appends to a journal, and resumes where that ends for the module and seed.
// replay repeats the steps that led to one finding. Each command prints the
// totals. It exits with 1 if those hold a finding other than an unsteady test, or
// with 2 if the comparison could not be made.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/assay-build/assay/internal/differential"
	"github.com/assay-build/assay/internal/differential/edit"
)

var errUsage = errors.New(`usage:
  differential run [flags] MODULE_DIR [flags for both assay and go test]
  differential replay BINARY EVIDENCE_DIR
  differential sum JOURNAL...
see "differential run -h" for the flags`)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var records []differential.Record
	err := errUsage
	switch {
	case len(args) > 1 && args[0] == "run":
		records, err = run(ctx, args[1:], stderr)
	case len(args) == 3 && args[0] == "replay":
		records, err = replay(ctx, args[1], args[2], stderr)
	case len(args) > 1 && args[0] == "sum":
		records, err = sum(args[1:])
	}
	if len(records) > 0 {
		err = errors.Join(err, differential.WriteTables(stdout, records))
	}
	if err != nil {
		fmt.Fprintln(stderr, "differential:", err)
		return 2
	}
	if totals := differential.Sum(records); totals.WrongPasses+totals.Isolated+totals.Mismatched > 0 {
		return 1
	}
	return 0
}

func sum(journals []string) ([]differential.Record, error) {
	var all []differential.Record
	for _, journal := range journals {
		records, err := differential.ReadJournal(journal)
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// request is the command line of run.
type request struct {
	differential.Options
	edits            int
	journal, between string
}

func parse(args []string, stderr io.Writer) (request, error) {
	var r request
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&r.Assay, "assay", "assay", "the `binary` to check")
	flags.IntVar(&r.edits, "edits", 100, "stop when the journal has `n` edits that compiled, for this module and seed")
	flags.Uint64Var(&r.Seed, "seed", 1, "the seed of the edits and the commands")
	flags.StringVar(&r.journal, "journal", "differential.jsonl", "the `file` to append to and resume from")
	flags.StringVar(&r.Evidence, "evidence", "differential-evidence", "the `folder` for the trees behind each finding")
	flags.DurationVar(&r.Timeout, "timeout", 30*time.Second, "the limit for a test under assay, and for a package under go test")
	flags.IntVar(&r.MemoryMiB, "memory", 2048, "the limit for each process, in `MiB`")
	flags.StringVar(&r.between, "between", "", "a shell `command` to run after each comparison; if it fails, the campaign stops")
	flags.BoolVar(&r.Work, "work", false, "make a module of each top-level folder, and join them in a go.work")
	flags.StringVar(&r.Toolchain, "go", "", "the `GOTOOLCHAIN` of both sides, such as go1.27.3")
	listFlag(flags, "kinds", "kind of edit", edit.Kinds(), &r.Kinds)
	listFlag(flags, "variants", "variant", differential.Variants(), &r.Variants)
	if flags.Parse(args) != nil || flags.NArg() == 0 {
		return r, errUsage
	}
	r.Source, r.Flags = flags.Arg(0), flags.Args()[1:]
	var err error
	r.Assay, err = findBinary(r.Assay)
	return r, err
}

func listFlag[T ~string](flags *flag.FlagSet, name, noun string, known []T, chosen *[]T) {
	flags.Func(name, fmt.Sprintf("a comma-separated `list` out of %v", known), func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			if !slices.Contains(known, T(item)) {
				return fmt.Errorf("%q is not a %s", item, noun)
			}
			*chosen = append(*chosen, T(item))
		}
		return nil
	})
}

func findBinary(name string) (string, error) {
	found, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("name the assay binary to check: %w", err)
	}
	return filepath.Abs(found)
}

func replay(ctx context.Context, binary, evidence string, stderr io.Writer) ([]differential.Record, error) {
	assay, err := findBinary(binary)
	if err != nil {
		return nil, err
	}
	var records []differential.Record
	err = differential.Replay(ctx, assay, evidence, func(record differential.Record) error {
		records = append(records, record)
		describe(stderr, record)
		return nil
	})
	return records, err
}

// run returns the whole journal, even when the campaign ended early.
func run(ctx context.Context, args []string, stderr io.Writer) ([]differential.Record, error) {
	r, err := parse(args, stderr)
	if err != nil {
		return nil, err
	}
	if r.Earlier, err = differential.ReadJournal(r.journal); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	campaign, err := differential.Open(ctx, r.Options)
	if err != nil {
		return nil, err
	}
	records := r.Earlier
	err = campaign.Run(ctx, r.edits, func(record differential.Record) error {
		records = append(records, record)
		describe(stderr, record)
		if err := differential.Append(r.journal, record); err != nil || r.between == "" {
			return err
		}
		between := exec.CommandContext(ctx, "sh", "-c", r.between)
		between.Stdout, between.Stderr = stderr, stderr
		if err := between.Run(); err != nil {
			return fmt.Errorf("stopped by the -between command: %w", err)
		}
		return nil
	})
	return records, errors.Join(err, campaign.Close())
}

func describe(w io.Writer, r differential.Record) {
	effect := ""
	if !r.Built {
		effect = "unbuilt"
	} else if r.Broke {
		effect = "broke"
	}
	fmt.Fprintf(w, "%4d %-14s %-14s %-7s reran %d/%d  %s\n", r.Step, r.Variant, r.Kind, effect, r.Rerun, r.Tests, r.Edit)
	for _, f := range r.Findings {
		fmt.Fprintf(w, "     %s %s: %s\n", strings.ToUpper(string(f.Class)), f.Test, f.Detail)
	}
	if r.Evidence != "" {
		fmt.Fprintf(w, "     see %s\n", r.Evidence)
	}
}
