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
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/assay-build/assay/internal/differential"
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
	if len(args) > 1 && args[0] == "run" {
		records, err = run(ctx, args[1:], stderr)
	} else if len(args) == 3 && args[0] == "replay" {
		records, err = replay(ctx, args[1], args[2], stderr)
	} else if len(args) > 1 && args[0] == "sum" {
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
