package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (b *bench) unchanged() error {
	// The go command caches no test that read a file changed in the last two seconds.
	time.Sleep(2 * time.Second)
	return b.compare(b.runners(false), b.runs, nil)
}

func (b *bench) everything() error { return b.compare(b.runners(true), b.runs, nil) }

func (b *bench) sandbox() error {
	on := b.runners(true)[0]
	return b.compare([]*runner{on, {name: "assay --sandbox off", args: append(slices.Clone(on.args), "--sandbox", "off")}}, b.runs, nil)
}

// The cases that change files leave gotestsum out: it shares go test's caches,
// so whichever of the two ran second would have nothing to do.

func (b *bench) clone() error { return b.compare(b.runners(false)[:2], b.runs, b.copy) }

// first makes both runners compile the repository's own packages, as its path is in their keys.
func (b *bench) first() error {
	return b.compare(b.runners(false)[:2], b.runs, func(i int) (string, error) {
		dir, err := b.copy(i)
		return dir, errors.Join(err, os.RemoveAll(filepath.Join(b.top, "store")))
	})
}

func (b *bench) copy(int) (string, error) {
	dir := filepath.Join(b.top, "clone"+strconv.Itoa(rand.Int()))
	return dir, b.must(b.top, "cp", "-r", b.dir, dir)
}

// function is where a function's body starts.
type function struct {
	file   string
	offset int
}

func (b *bench) functions() ([]function, error) {
	out, err := b.command(b.dir, "go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, "./...").Output()
	var found []function
	for line := range strings.Lines(string(out)) {
		path, fset := strings.TrimSpace(line), token.NewFileSet()
		if file, err := parser.ParseFile(fset, path, nil, 0); err == nil {
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
					found = append(found, function{path, fset.PositionFor(fn.Body.Lbrace, false).Offset + 1})
				}
			}
		}
	}
	return found, err
}

// edit adds a statement that changes a function's code and not its results. Edits
// pile up, as a developer's do.
func (b *bench) edit() error { return b.editAmong(func(string) bool { return true }) }

func (b *bench) editAmong(wanted func(file string) bool) error {
	random := rand.New(rand.NewPCG(1, 2))
	return b.compare(b.runners(false)[:2], b.runs, func(int) (string, error) {
		functions, err := b.functions()
		if functions = slices.DeleteFunc(functions, func(fn function) bool { return !wanted(fn.file) }); len(functions) == 0 {
			return "", errors.Join(err, errors.New("there is no function to edit"))
		}
		fn := functions[random.IntN(len(functions))]
		text, err := os.ReadFile(fn.file)
		if err != nil {
			return "", err
		}
		// The number is new to the build cache too.
		statement := fmt.Sprintf(` if len(make(chan int)) == %d { panic("") };`, 1+rand.IntN(1e9))
		return b.dir, os.WriteFile(fn.file, slices.Insert(text, fn.offset, []byte(statement)...), 0o644)
	})
}

func (b *bench) replay() error {
	out, err := b.command(b.dir, "git", "rev-list", "--first-parent", "--reverse", "-n", strconv.Itoa(b.commits+1), "HEAD").Output()
	commits := strings.Fields(string(out))
	if err != nil || len(commits) < 2 {
		return errors.Join(err, errors.New("there is no history to replay"))
	}
	checkOut := func(commit string) (string, error) {
		if err := b.must(b.dir, "git", "checkout", "-qf", commit); err != nil {
			return "", err
		}
		time.Sleep(2 * time.Second) // See unchanged.
		return b.dir, b.must(b.dir, "go", "mod", "download")
	}
	if _, err := checkOut(commits[0]); err != nil {
		return err
	}
	return b.compare(b.runners(false)[:2], len(commits)-1, func(i int) (string, error) { return checkOut(commits[i+1]) })
}
