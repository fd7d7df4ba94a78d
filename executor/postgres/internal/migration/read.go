// Package migration reads the SQL that makes a template, as each migration
// tool lays it out, and applies it. Files are read once: the bytes that give
// the digest are the bytes that are applied.
package migration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/script"
)

// File is the SQL to apply from one file.
type File struct {
	Path string
	// SQL has the file's own line numbers. Down parts are blank.
	SQL string
	// NoTransaction says that the file asks to run outside a transaction.
	NoTransaction bool
	// Dump says that it is the whole schema, or that pg_dump wrote it.
	Dump bool
	// Reset says that the role and the search path are first put back, as Flyway does.
	Reset bool
	// Joined says that it shares the transaction of the file before it.
	Joined bool
	// VersionTable says that assay wrote the SQL, and that Path is the folder.
	VersionTable bool
	// WrapsFrom is the number of statements from which the file's tool puts it in a
	// transaction whatever it holds, or 0.
	WrapsFrom int

	// saved is the whole file, as its tool would read it.
	saved string
}

// Plan is everything to apply, in order.
type Plan struct {
	Migrations, Seeds []File
	// Inputs lists the files that were read and the folders that were listed,
	// also when that failed.
	Inputs []string
}

// Read takes a folder of migrations or one dump, if migrations is not empty,
// and seed files. With an error, only the plan's Inputs are of use.
func Read(migrations string, seeds []string) (Plan, error) {
	var r reader
	var plan Plan
	var err error
	if migrations != "" {
		plan.Migrations, err = r.migrations(migrations)
	}
	for i := 0; i < len(seeds) && err == nil; i++ {
		var seed File
		seed, err = r.single(seeds[i])
		plan.Seeds = append(plan.Seeds, seed)
	}
	plan.Inputs = r.inputs
	return plan, err
}

// Digest covers all that Apply uses but paths, comments and layout, so checkouts share it.
func (p Plan) Digest() cas.Digest {
	parts := []string{strconv.Itoa(len(p.Migrations))}
	for _, file := range slices.Concat(p.Migrations, p.Seeds) {
		digest := cas.Sum(script.Essence(file.SQL))
		parts = append(parts, string(digest[:]), fmt.Sprint(file.NoTransaction, file.Dump, file.Reset, file.Joined, file.VersionTable, file.WrapsFrom))
	}
	return cas.Join(parts...)
}

// ReadsFiles returns the path of a file whose SQL has the server read others,
// which the digest does not cover, or nothing.
func (p Plan) ReadsFiles() string {
	for _, file := range slices.Concat(p.Migrations, p.Seeds) {
		for _, statement := range script.Split(file.SQL) {
			if script.ReadsFiles(statement.Text) {
				return file.Path
			}
		}
	}
	return ""
}

const byteOrderMark = "\uFEFF"

type reader struct{ inputs []string }

func (r *reader) migrations(path string) ([]File, error) {
	if isFolder(path) {
		return r.folder(path)
	}
	file, err := r.single(path)
	file.Dump = true
	return []File{file}, err
}

// single reads a file that is named by itself. It too may have a tool's markers.
func (r *reader) single(path string) (File, error) {
	file, err := r.file(path)
	if err != nil {
		return file, err
	}
	if file.Dump && toolOf(File{SQL: header(file.SQL)}) == plain {
		return file, nil // What looks like a marker further down is a row, or is in a routine.
	}
	tool := toolOf(file)
	if file, err = tool.upPart(file); err != nil || file.Dump {
		return file, err
	}
	return file, refuseDownPart(file, tool.isGuess())
}

func (r *reader) file(path string) (File, error) {
	r.inputs = append(r.inputs, path)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return File{}, problem.At(path, 0, "not a regular file", "Name a file of SQL.")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return File{}, unreadable(path, err)
	}
	saved := string(data)
	text := strings.TrimPrefix(saved, byteOrderMark)
	if !strings.Contains(text, "\n") {
		// PostgreSQL ends a comment at a lone CR, so a missed marker would run the down part.
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	if strings.HasPrefix(text, "PGDMP") {
		return File{}, problem.At(path, 0, "this is a pg_dump archive, not SQL", "Dump again with --format=plain.")
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return File{}, problem.At(path, 1+strings.Count(text[:at], "\n"), "the file holds a NUL byte", "Save it as UTF-8 text.")
	}
	dump := strings.Contains(header(text), "-- PostgreSQL database dump")
	return File{Path: path, SQL: text, Dump: dump, saved: saved}, nil
}

func header(text string) string { return text[:min(len(text), 1024)] }

// entry is a file in a folder of migrations.
type entry struct{ name, path string }

func (e entry) stem() string { return strings.TrimSuffix(e.name, filepath.Ext(e.name)) }

// tree lists the visible files at and below a folder, in the order of their
// names. It follows symbolic links.
func (r *reader) tree(path string, depth int) (files []entry, err error) {
	if depth > maxDepth {
		return nil, problem.At(path, 0, "the folders nest too deeply", "Name the folder that holds only the migrations.")
	}
	r.inputs = append(r.inputs, path)
	members, err := os.ReadDir(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	for _, member := range members {
		e := entry{member.Name(), filepath.Join(path, member.Name())}
		if strings.HasPrefix(e.name, ".") {
			continue
		}
		below := []entry{e}
		if member.IsDir() || member.Type() == fs.ModeSymlink && isFolder(e.path) {
			if below, err = r.tree(e.path, depth+1); err != nil {
				return nil, err
			}
		}
		files = append(files, below...)
	}
	return files, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func unreadable(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return problem.At(path, 0, "cannot be read: "+err.Error(), "Check `migrations` and `seed` under [postgres] in assay.toml.")
}
