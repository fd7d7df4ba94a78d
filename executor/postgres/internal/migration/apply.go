package migration

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/internal/event"
)

// Target is the database that becomes a template.
type Target struct {
	Config *pgconn.Config
	// Shared says that the server, and so its roles, outlive the template.
	Shared bool
	// Alias is the name by which the files know the database, and All holds every
	// file of the template. Only a shared server needs them.
	Alias string
	All   []File
}

// Apply runs files in one session. A fault in them is a problem.Migration; any
// other error is the server's.
func (t Target) Apply(ctx context.Context, files ...File) error {
	if len(files) == 0 {
		return nil
	}
	conn, err := pgconn.ConnectConfig(ctx, t.Config)
	if err != nil {
		return err
	}
	defer admin.HangUp(ctx, conn)
	for faithful := true; len(files) > 0; {
		n := 1
		for n < len(files) && files[n].Joined {
			n++
		}
		if files[0].VersionTable && !faithful {
			// The tool would have failed. An application that runs it must still find that out.
			files = files[n:]
			continue
		}
		unwrapped, err := t.apply(ctx, conn, files[:n])
		faithful = faithful && !unwrapped
		if files[0].VersionTable && event.Diagnose(err).Code == problem.Migration {
			// The table is another tool's, or has no schema to go in. The real tool would say so.
			err = admin.Exec(ctx, conn, "ROLLBACK")
		}
		if err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}

type session struct {
	Target
	conn *pgconn.PgConn
	file File
}

// step is a statement of some file.
type step struct {
	session   session
	statement script.Statement
}

// apply gives some files one transaction where they can have it, as the tools do:
// SET LOCAL, LOCK and deferred constraints rely on it. unwrapped says that they went without
// one which their tool would have insisted on.
func (t Target) apply(ctx context.Context, conn *pgconn.PgConn, files []File) (unwrapped bool, _ error) {
	var steps []step
	for _, file := range files {
		s, statements := session{t, conn, file}, script.Split(file.SQL)
		if t.Shared {
			if err := s.redirect(statements); err != nil {
				return unwrapped, err
			}
		}
		for _, statement := range statements {
			steps = append(steps, step{s, statement})
		}
	}
	if len(steps) == 0 {
		return unwrapped, nil
	}
	if files[0].Reset {
		if err := admin.Exec(ctx, conn, "RESET ROLE; RESET search_path"); err != nil {
			return unwrapped, err
		}
	}
	last := steps[len(steps)-1]
	if !slices.ContainsFunc(steps, step.refusesTransaction) {
		begin := step{steps[0].session, script.Statement{Text: "BEGIN", Line: 1}}
		commit := step{last.session, script.Statement{Text: "COMMIT", Line: last.statement.Line}}
		failed, err := runAll(ctx, slices.Concat([]step{begin}, steps, []step{commit}))
		// Only the server can tell that a procedure or a DO block commits, that a table
		// is partitioned, or that an enum's new value is used before it is committed.
		if code := admin.State(err); code != activeTransaction && code != invalidTermination && code != unsafeEnumValue {
			return unwrapped, failed.session.explain(failed.statement, err)
		}
		if err := admin.Exec(ctx, conn, "ROLLBACK"); err != nil {
			return unwrapped, err
		}
	}
	if from := files[0].WrapsFrom; from > 0 && len(steps) >= from && !files[0].NoTransaction && !files[0].Dump {
		unwrapped = !slices.ContainsFunc(steps, step.commits)
	}
	if failed, err := runAll(ctx, steps); err != nil {
		return unwrapped, failed.session.explain(failed.statement, err)
	}
	if conn.TxStatus() != 'I' {
		return unwrapped, problem.At(last.session.file.Path, last.statement.Line, "the file ends inside a transaction", "End it with COMMIT.")
	}
	if slices.ContainsFunc(files, func(file File) bool { return file.Dump }) {
		// A dump empties the search path, which the next file does not expect.
		return unwrapped, admin.Exec(ctx, conn, "RESET ALL")
	}
	return unwrapped, nil
}

// commits holds for a file's own COMMIT, which ends its tool's transaction too.
func (s step) commits() bool {
	head := script.Head(s.statement.Text, 1)
	return head.Starts("commit") || head.Starts("end")
}

func (s step) refusesTransaction() bool {
	return s.session.file.NoTransaction || s.session.file.Dump || script.RefusesTransaction(s.statement.Text)
}

func runAll(ctx context.Context, steps []step) (failed step, err error) {
	for _, s := range steps {
		if err := s.session.run(ctx, s.statement); err != nil {
			return s, err
		}
	}
	return failed, nil
}

func (s session) run(ctx context.Context, statement script.Statement) error {
	head := script.Head(statement.Text, 3)
	role, createsRole := script.CreatedRole(statement.Text)
	switch {
	case head.Starts(`\`):
		return s.psqlCommand(statement)
	case statement.Copy:
		_, err := s.conn.CopyFrom(ctx, strings.NewReader(statement.Rows), statement.Text)
		return err
	case s.Shared && createsRole:
		return s.createRole(ctx, statement, role)
	case s.file.Dump:
		return s.restore(ctx, statement.Text, head)
	}
	return admin.Exec(ctx, s.conn, statement.Text)
}

// psqlCommand passes over the commands that cannot affect the database.
func (s session) psqlCommand(statement script.Statement) error {
	words := strings.Fields(statement.Text)
	if slices.Contains([]string{`\restrict`, `\unrestrict`, `\echo`, `\timing`}, words[0]) ||
		words[0] == `\set` && slices.Contains(words, "ON_ERROR_STOP") {
		return nil
	}
	help := useCommand
	if words[0] == `\connect` || words[0] == `\c` {
		help = "Remove the line, or dump one database without --create."
	}
	return problem.At(s.file.Path, statement.Line, words[0]+" is a command of psql, not SQL", help)
}

// restore makes up for what a dump assumes of the server that it came from.
func (s session) restore(ctx context.Context, sql string, head script.Words) error {
	for {
		err := admin.Exec(ctx, s.conn, sql)
		var refusal *pgconn.PgError
		if !errors.As(err, &refusal) || s.conn.TxStatus() != 'I' {
			return err
		}
		role, missing := missingRole(refusal)
		switch {
		case refusal.Code == undefinedObject && head.Starts("set", "transaction_timeout"),
			refusal.Code == duplicateSchema && head.Starts("create", "schema") && script.Unquoted(head[2]) == "public":
			return nil
		case !missing || s.Shared || admin.Exec(ctx, s.conn, "CREATE ROLE "+script.Name(role)+" LOGIN") != nil:
			return err
		}
	}
}

// The SQLSTATE codes that get special care.
const (
	activeTransaction  = "25001"
	invalidTermination = "2D000"
	unsafeEnumValue    = "55P04"
	wrongPassword      = "28P01"
	undefinedObject    = "42704"
	duplicateObject    = "42710"
	duplicateSchema    = "42P06"
	undefinedFile      = "58P01"
	notSupported       = "0A000"
	noPrivilege        = "42501"
)

func missingRole(refusal *pgconn.PgError) (string, bool) {
	rest, starts := strings.CutPrefix(refusal.Message, `role "`)
	role, ends := strings.CutSuffix(rest, `" does not exist`)
	return role, refusal.Code == undefinedObject && starts && ends
}

// explain blames the file for a statement that the server refused, unless the
// server itself is in trouble.
func (s session) explain(statement script.Statement, err error) error {
	var refusal *pgconn.PgError
	if !errors.As(err, &refusal) {
		return err
	}
	for _, class := range []string{"08", "53", "57P", "58", "XX"} {
		if strings.HasPrefix(refusal.Code, class) && refusal.Code != undefinedFile {
			return err
		}
	}
	message := script.WithoutPasswordsOf(statement.Text, refusal.Message) + " (SQLSTATE " + refusal.Code + ")"
	if refusal.Detail != "" {
		message += "\n" + script.WithoutPasswordsOf(statement.Text, refusal.Detail)
	}
	help := refusal.Hint
	_, noRole := missingRole(refusal)
	switch extension := script.Head(statement.Text, 2).Starts("create", "extension"); {
	case extension && (refusal.Code == undefinedFile || refusal.Code == notSupported):
		help = "Install the extension for this PostgreSQL (on Debian, a package such as postgresql-15-pgvector), " +
			"or set ASSAY_TEST_DATABASE_URL to a server that has it."
	case noRole && s.file.Dump:
		help = "Create the role on the server, or dump with --no-owner --no-privileges."
	case refusal.Code == noPrivilege && s.Shared:
		help = "Give that right to the role in ASSAY_TEST_DATABASE_URL, or unset the variable to get private servers."
	}
	return problem.At(s.file.Path, line(statement, refusal), message, help)
}

// line finds the place that the server points at: a character, or a row of COPY.
func line(statement script.Statement, refusal *pgconn.PgError) int {
	if _, rest, ok := strings.Cut(refusal.Where, ", line "); ok && statement.Copy {
		if row, err := strconv.Atoi(digits(rest)); err == nil {
			return statement.RowsLine + row - 1
		}
	}
	characters := []rune(statement.Text)
	before := characters[:min(max(int(refusal.Position)-1, 0), len(characters))]
	return statement.Line + strings.Count(string(before), "\n")
}
