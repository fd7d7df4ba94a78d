package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// opening matches a line after which a function's body starts. statement has a %d, and does nothing.
type opening struct {
	line      *regexp.Regexp
	statement string
}

// openings are by a file's extension. internal/differential/python edits Python.
var openings = map[string]opening{
	".ts": {regexp.MustCompile(`(?m)^(export )?function .*\{\n`), "void %d;\n"},
	".rs": {regexp.MustCompile(`(?m)^\s*(pub )?fn .*\{\n`), "let _ = %d;\n"},
}

// besideNative returns assay and the command of -native, which always runs the whole suite.
func (b *bench) besideNative(flags ...string) ([]*runner, error) {
	if b.native == "" {
		return nil, errors.New("name the project's own test command with -native")
	}
	return []*runner{
		{name: "assay", args: slices.Concat([]string{b.assay, "test"}, flags, b.flags), byCPU: true},
		{name: "native", args: []string{"sh", "-c", b.native}, byCPU: true},
	}, nil
}

func (b *bench) nativeEverything() error {
	runners, err := b.besideNative("-count=1")
	if err != nil {
		return err
	}
	return b.compare(runners, b.runs, nil)
}

func (b *bench) nativeEdit() error {
	runners, err := b.besideNative()
	if err != nil {
		return err
	}
	files, _ := filepath.Glob(filepath.Join(b.dir, "src", "*")) // The pattern is well formed.
	random := rand.New(rand.NewPCG(1, 1))
	return b.compare(runners, b.runs, func(int) (string, error) {
		for _, i := range random.Perm(len(files)) {
			o, known := openings[filepath.Ext(files[i])]
			text, err := os.ReadFile(files[i])
			if err != nil || !known || strings.Contains(filepath.Base(files[i]), ".test") {
				continue
			}
			if places := o.line.FindAllIndex(text, -1); places != nil {
				at := places[random.IntN(len(places))][1]
				return b.dir, os.WriteFile(files[i], slices.Insert(text, at, fmt.Appendf(nil, o.statement, rand.Int32())...), 0o644)
			}
		}
		return "", errors.New("src has no function in TypeScript or Rust")
	})
}
