package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// generate writes packages in a binary tree of imports. Each has a file with a
// few functions for each of its tests, and one file of tests.
func (b *bench) generate() error {
	failures := []error{b.write("go.mod", "module example.com/generated\n\ngo 1.24\n")}
	for p := range b.packages {
		tests := fmt.Sprintf("package p%d\n\nimport \"testing\"\n", p)
		for t := range b.tests {
			failures = append(failures, b.write(sourceName(p, t), source(p, t, 0, 0)))
			tests += fmt.Sprintf("\nfunc TestSum%d(t *testing.T) {\n\tif Sum%[1]d(3) < 3 {\n\t\tt.Fail()\n\t}\n}\n", t)
		}
		failures = append(failures, b.write(fmt.Sprintf("p%d/p_test.go", p), tests))
	}
	return errors.Join(failures...)
}

func sourceName(p, t int) string { return fmt.Sprintf("p%d/f%d.go", p, t) }

// source puts reached in a function that a test enters, and unreached in one that none does.
func source(p, t, reached, unreached int) string {
	imports, base := "", "0"
	if p > 0 {
		imports, base = fmt.Sprintf("\t\"example.com/generated/p%d\"\n", (p-1)/2), fmt.Sprintf("p%d.Sum%d(1)", (p-1)/2, t)
	}
	return fmt.Sprintf(`package p%[1]d

import (
	"strconv"
%[3]s)

type Row%[2]d struct{ Values []int }

func Sum%[2]d(n int) int {
	total := %[4]s + %[5]d
	for i := range n {
		total += i
	}
	return total
}

func (r Row%[2]d) Text() (text string) {
	for _, value := range r.Values {
		text += strconv.Itoa(value + %[6]d)
	}
	return text
}
`, p, t, imports, base, reached, unreached)
}

const (
	namesakeText = `package list

import (
	"fmt"
	"net/http"

	"example.com/namesakes/shared"
)

func Serve(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, shared.Title(r.URL.Path), %s) }
`
	namesakeTest = `package list

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestServe(t *testing.T) {
	w := httptest.NewRecorder()
	if Serve(w, httptest.NewRequest("GET", "/rows", nil)); !strings.HasPrefix(w.Body.String(), "ROWS") {
		t.Fail()
	}
}
`
	sharedText = `package shared

import "strings"

func %s(path string) string { return strings.ToUpper(strings.Trim(path, "/")) }
`
)

// namesakes has the shape of a command with many subcommands, each in a package of its own.
func (b *bench) namesakes() error {
	failures := []error{
		b.write("go.mod", "module example.com/namesakes\n\ngo 1.24\n"),
		b.write("shared/all.go", fmt.Sprintf(sharedText, "Title")), b.write("shared/one.go", fmt.Sprintf(sharedText, "Footer")),
	}
	for p := range 40 {
		last := strconv.Itoa(p)
		if p == 0 {
			last = "shared.Footer(r.URL.Path)"
		}
		failures = append(failures, b.write(fmt.Sprintf("c%d/list/list.go", p), fmt.Sprintf(namesakeText, last)), b.write(fmt.Sprintf("c%d/list/list_test.go", p), namesakeTest))
	}
	for _, reach := range []string{"all", "one"} {
		if errors.Join(failures...) == nil {
			fmt.Println(" an edit to the shared package, reached by", reach)
			failures = append(failures, b.editAmong(func(path string) bool { return filepath.Base(path) == reach+".go" }))
		}
	}
	return errors.Join(failures...)
}

// bazel gives Bazel the easiest tests there are: it builds nothing. To download
// nothing either, it takes two rule sets from Debian's bazel-skylib and bazel-rules-cc.
func (b *bench) bazel() error {
	targets := ""
	for i := range b.packages * b.tests {
		targets += fmt.Sprintf("sh_test(name = \"t%d\", srcs = [\"true.sh\"], size = \"small\")\n", i)
	}
	err := errors.Join(
		b.write("BUILD.bazel", targets), b.write("true.sh", "#!/bin/sh\n"), os.Chmod(filepath.Join(b.dir, "true.sh"), 0o755),
		b.write("WORKSPACE", `local_repository(name = "rules_python", path = "stand-in")`),
		b.write("stand-in/WORKSPACE", ""), b.write("stand-in/python/BUILD", ""),
		b.write("stand-in/python/defs.bzl", "py_binary = native.py_binary\npy_library = native.py_library\npy_test = native.py_test\n"),
	)
	if err != nil {
		return err
	}
	bazel := []string{"bazel", "--output_base=" + filepath.Join(b.top, "bazel"), "--nohome_rc"}
	defer func() {
		_ = b.must(b.dir, append(bazel, "shutdown")...) // It ends by itself once its folder is gone.
		_ = b.must(b.top, "chmod", "-R", "u+w", b.top)
	}()
	test := slices.Concat(bazel, strings.Fields(`test --noenable_bzlmod --repository_disable_download --symlink_prefix=/ --test_summary=none
		--override_repository=bazel_skylib=/usr/share/bazel/tools/skylib --override_repository=rules_cc=/usr/share/bazel/rules/cc //:all`))
	fmt.Println(" nothing changed")
	if err := b.compare([]*runner{b.runners(false)[0], {name: "bazel, warm server", args: test}}, b.runs, nil); err != nil {
		return err
	}
	fmt.Println(" everything run")
	runners := []*runner{b.runners(true)[0], {name: "bazel, warm server", args: append(test, "--nocache_test_results")}}
	if err := b.round(b.dir, runners); err != nil {
		return err
	}
	b.print(runners)
	return nil
}

const databaseTests = `package store

import (
	"database/sql"
	"net/url"
	"os"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/peterldowns/pgtestdb"
)

func open(t *testing.T) *sql.DB {
	t.Parallel()
	if address := os.Getenv("DATABASE_URL"); os.Getenv("ASSAY_TEST_ID") != "" {
		db, _ := sql.Open("pgx", address)
		return db
	}
	u, _ := url.Parse(os.Getenv("SERVER"))
	password, _ := u.User.Password()
	return pgtestdb.New(t, pgtestdb.Config{
		DriverName: "pgx", Host: u.Hostname(), Port: u.Port(), User: u.User.Username(), Password: password, Database: u.Path[1:], Options: u.RawQuery,
	}, migrator{})
}

func collide(t *testing.T) {
	if _, err := open(t).Exec("INSERT INTO t0 (id) VALUES (1); CREATE TABLE own (id int)"); err != nil {
		t.Fatal(err)
	}
}
`

const databaseMigrator = `package store

import (
	"context"
	"database/sql"
	_ "embed"

	"github.com/peterldowns/pgtestdb"
)

//go:embed schema.sql
var schema string

type migrator struct{}

func (migrator) Hash() (string, error) { return "fifty tables", nil }

func (migrator) Migrate(ctx context.Context, db *sql.DB, _ pgtestdb.Config) error {
	_, err := db.ExecContext(ctx, schema)
	return err
}
`

func (b *bench) database() error {
	schema, tests := "", databaseTests
	for i := range 50 {
		schema += fmt.Sprintf("CREATE TABLE t%d (id bigint PRIMARY KEY, name text, made timestamptz DEFAULT now());\nCREATE INDEX ON t%[1]d (name);\n", i)
	}
	for i := range 200 {
		tests += fmt.Sprintf("\nfunc Test%d(t *testing.T) { collide(t) }\n", i)
	}
	err := errors.Join(
		b.write("go.mod", "module example.com/store\n\ngo 1.26\n\nrequire (\n\tgithub.com/jackc/pgx/v5 v5.13.0\n\tgithub.com/peterldowns/pgtestdb v0.1.1\n)\n"),
		b.write("assay.toml", "[postgres]\nmigrations = \"schema.sql\"\n"), b.write("schema.sql", schema),
		b.write("store_test.go", tests), b.write("migrator_test.go", databaseMigrator),
		b.must(b.dir, "go", "get", "-t", "."), os.Setenv("SERVER", b.server),
	)
	if err != nil {
		return err
	}
	runners := b.runners(true)[:2]
	runners[1].name = "go test with pgtestdb"
	shared := &runner{name: "assay on that server", args: append([]string{"env", "ASSAY_TEST_DATABASE_URL=" + b.server}, runners[0].args...)}
	return b.compare(append(runners, shared), b.runs, nil)
}
