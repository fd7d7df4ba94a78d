package script

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each statement is given as its line, a colon and its text.
var splits = []struct {
	sql  string
	want []string
}{
	{"", nil},
	{" ;; -- a;\n/* b; /* c; */ d; */", nil},
	{"a;b;\n\n c", []string{"1:a;", "1:b;", "3:c"}},
	{"a\r\n-- ';\r\nb;\r\nc;", []string{"1:a\r\n-- ';\r\nb;", "4:c;"}},
	{`a 'x'';' "y"";";b`, []string{`1:a 'x'';' "y"";";`, "1:b"}},
	{`a '\';b E'\';';c`, []string{`1:a '\';`, `1:b E'\';';`, "1:c"}},
	{`a date'\';b`, []string{`1:a date'\';`, "1:b"}},
	{"a E'x'\n'\\';';b", []string{"1:a E'x'\n'\\';';", "2:b"}},
	{`SET standard_conforming_strings = off;a '\';';b`, []string{"1:SET standard_conforming_strings = off;", `1:a '\';';`, "1:b"}},
	{"a $$;$$;b $é1$;$$;$é1$;c", []string{"1:a $$;$$;", "1:b $é1$;$$;$é1$;", "1:c"}},
	{"a $1, x$y$;b $2$;c", []string{"1:a $1, x$y$;", "1:b $2$;", "1:c"}},
	{"CREATE RULE r AS ON INSERT TO t DO (a; b);c", []string{"1:CREATE RULE r AS ON INSERT TO t DO (a; b);", "1:c"}},
	{"BEGIN;a;END;", []string{"1:BEGIN;", "1:a;", "1:END;"}},
	{"f() Begin Atomic SELECT CASE WHEN a THEN t.end END AS end; b; END;c", []string{"1:f() Begin Atomic SELECT CASE WHEN a THEN t.end END AS end; b; END;", "1:c"}},
	{"\\restrict x'y\r\na;", []string{`1:\restrict x'y`, "2:a;"}},
	{"COPY t FROM stdin;\n';\n\\.\nb;", []string{"1:COPY t FROM stdin;2:';\n", "4:b;"}},
	{"COPY (SELECT * FROM stdin) TO '/x';\nSELECT * FROM stdin;\nb", []string{"1:COPY (SELECT * FROM stdin) TO '/x';", "2:SELECT * FROM stdin;", "3:b"}},
	{"a;\n'never; ends", []string{"1:a;", "2:'never; ends"}},
	{"a;/* never ends\nb;", []string{"1:a;", "1:/* never ends\nb;"}},
}

func TestSplit(t *testing.T) {
	for _, c := range splits {
		var got []string
		for _, s := range Split(c.sql) {
			text := fmt.Sprintf("%d:%s", s.Line, s.Text)
			if s.Copy {
				text += fmt.Sprintf("%d:%s", s.RowsLine, s.Rows)
			}
			got = append(got, text)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%q:\n%s", c.sql, diff)
		}
	}
}

// Statements are the script's own text, in order and on the lines that they
// name, and only comments and semicolons are left out.
func FuzzSplit(f *testing.F) {
	for _, c := range splits {
		f.Add(c.sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		at := 0
		for _, s := range Split(sql) {
			gap := splitter{rest: sql[at:]}
			gap.skipBlanks()
			at = len(sql) - len(gap.rest)
			if s.Text == "" || !strings.HasPrefix(sql[at:], s.Text) || s.Line != 1+strings.Count(sql[:at], "\n") {
				t.Fatalf("%+v is not at byte %d", s, at)
			}
			RefusesTransaction(s.Text)
			CreatedDatabase(s.Text)
			ReadsFiles(s.Text)
			Databases(s.Text)
			CreatedRole(s.Text)
			if !strings.Contains(lower(s.Text), "password") && !strings.Contains(s.Text, "://") && WithoutPasswords(s.Text) != s.Text {
				t.Fatalf("%q was changed", s.Text)
			}
			if at += len(s.Text); s.Copy {
				at += lineLength(sql[at:])
				if !strings.HasPrefix(sql[at:], s.Rows) {
					t.Fatalf("the rows of %+v are not at byte %d", s, at)
				}
				at += len(s.Rows)
				at += lineLength(sql[at:])
			}
		}
		if rest := Split(sql[at:]); len(rest) > 0 {
			t.Fatalf("%+v was lost", rest)
		}
	})
}

func TestRefusesTransaction(t *testing.T) {
	for sql, want := range map[string]bool{
		"create unique index /* */ CONCURRENTLY i on t (a)":    true,
		"ALTER TABLE a.b DETACH PARTITION a.c CONCURRENTLY":    true,
		"ALTER TYPE s.mood ADD VALUE 'x'":                      false,
		"REINDEX TABLE t":                                      false,
		"REINDEX TABLE CONCURRENTLY t":                         true,
		"CLUSTER t USING i":                                    false,
		"ALTER DATABASE d SET a = 1":                           false,
		"BEGIN":                                                true,
		"CREATE INDEX \"concurrently\" ON t (a)":               false,
		"CREATE TABLE vacuum (value int)":                      false,
		"INSERT INTO t VALUES ('CREATE INDEX CONCURRENTLY i')": false,
	} {
		if RefusesTransaction(sql) != want {
			t.Errorf("%s: want %v", sql, want)
		}
	}
}

func TestCreatedDatabase(t *testing.T) {
	for sql, want := range map[string]string{
		"create DATABASE App_1 TEMPLATE x;": "app_1",
		`/**/CREATE DATABASE "A""b";`:       `A"b`,
		"CREATE TABLE database (a int)":     "",
		"CREATE DATABASE":                   "",
	} {
		if got, _ := CreatedDatabase(sql); got != want {
			t.Errorf("%s: got %q", sql, got)
		}
	}
}

func TestReadsFiles(t *testing.T) {
	for sql, want := range map[string]bool{
		`COPY s."t" (a, b) FROM '/x.csv'`:                     true,
		"copy (SELECT 1 FROM t) to program 'cat'":             true,
		"DO $$ BEGIN EXECUTE format('COPY t FROM %L', p); $$": true,
		"SELECT PG_READ_FILE('x')":                            true,
		"COPY t (a) FROM STDIN WITH (NULL 'x')":               false,
		"COPY (SELECT trim(a FROM 'x') FROM t) TO STDOUT":     false,
		"SELECT copy FROM books WHERE a = 'x'":                false,
		"INSERT INTO t VALUES ('a copy'), ('from', 'x')":      false,
	} {
		if ReadsFiles(sql) != want {
			t.Errorf("%s: want %v", sql, want)
		}
	}
}

func TestWithoutPasswords(t *testing.T) {
	got := WithoutPasswords("ALTER ROLE a PASSWORD /**/ E'x\\'y'; SELECT 'z'; CREATE USER b password $$cut sho")
	if want := "ALTER ROLE a PASSWORD /**/ '***'; SELECT 'z'; CREATE USER b password '***'"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestPasswordsInOtherPlaces(t *testing.T) {
	for _, sql := range []string{
		"DO $a$ BEGIN CREATE ROLE a PASSWORD 'hunter2'; END $a$", "DO 'BEGIN CREATE ROLE a PASSWORD ''hunter2''; END'",
		"CREATE SUBSCRIPTION s CONNECTION 'host=a password=hunter2'", `CREATE ROLE a PASSWORD "hunter2"`, "ALTER ROLE a PASSWORD = 'a\nhunter2'",
	} {
		if got := WithoutPasswords(sql); strings.Contains(got, "hunter2") || strings.Count(got, "\n") != strings.Count(sql, "\n") {
			t.Errorf("got %q", got)
		}
	}
}

// A name that can be replaced is marked with a star.
func TestDatabases(t *testing.T) {
	for sql, want := range map[string]string{
		"ALTER DATABASE App SET a = 1":                        "app*",
		"ALTER DATABASE a RENAME TO b":                        "a",
		"DROP DATABASE IF EXISTS a":                           "a",
		"CREATE DATABASE a":                                   "a",
		`REVOKE CONNECT, TEMP ON DATABASE a, "B" FROM PUBLIC`: "a*B*",
		"COMMENT ON DATABASE a IS 'x'":                        "a*",
		"ALTER USER u IN DATABASE a RESET ALL":                "a*",
		"DO $$ BEGIN ALTER DATABASE a SET b = 1; END $$":      "a",
		"DO $$ BEGIN EXECUTE 'DROP DATABASE a'; END $$":       "a",
		"DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET b = 1', current_database()); END $$": "",
		`DO $$ BEGIN EXECUTE 'ALTER DATABASE "' || current_database() || '" SET b = 1'; END $$`: "",
		"DO $$ BEGIN RAISE 'create database first'; END $$":                                     "",
		"GRANT SELECT ON database TO u":                                                         "",
		"COMMENT ON TABLE t IS 'on database a'":                                                 "",
	} {
		var got string
		for _, m := range Databases(sql) {
			if got += m.Name; m.Movable {
				got += "*"
			}
		}
		if got != want {
			t.Errorf("%s: got %q", sql, got)
		}
	}
}

func TestEssence(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"CREATE TABLE t (\n a int,\n b int\n);", "-- Why.\r\nCREATE  TABLE t ( -- x;\n\ta int, /* y */ b int );\n-- End.", true},
		{"SELECT 1; SELECT 2", "SELECT 1 SELECT 2", false},
		{"SELECT a b", "SELECT ab", false},
		{"SELECT '-- a'", "SELECT '-- b'", false},
		{"DO $$ -- a\n $$", "DO $$ -- b\n $$", false},
		{"SELECT 'a'\n'b'", "SELECT 'a' 'b'", false},
		{"COPY t FROM stdin;\n-- a\n\\.\n", "COPY t FROM stdin;\n-- b\n\\.\n", false},
		{"SELECT current_query() -- a\n;", "SELECT current_query() -- b\n;", false},
		{"SELECT 1 -- a\n;", "SELECT 1 -- \xe9\n;", false},
		{"SELECT 1; /* a */", "SELECT 1; /* a", false},
	} {
		if same := string(Essence(c.a)) == string(Essence(c.b)); same != c.same {
			t.Errorf("%q and %q: the same: %t", c.a, c.b, same)
		}
	}
}
