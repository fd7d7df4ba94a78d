package migration

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/internal/event"
)

const orPrivate = "unset ASSAY_TEST_DATABASE_URL to get private servers."

// redirect points what a file says of the configured database at the draft: on a
// shared server that name is somebody else's. It refuses what it cannot point there.
func (s session) redirect(statements []script.Statement) error {
	for i, statement := range statements {
		for _, m := range slices.Backward(script.Databases(statement.Text)) {
			if m.Name != s.Alias || !m.Movable {
				return s.refusal(s.file.Path, statement.Line, m.Name)
			}
			statements[i].Text = m.In(statements[i].Text, s.Config.Database)
		}
	}
	return nil
}

// Trespass says why a command may not send some SQL to a shared server, or is nil.
func (t Target) Trespass(sql string) *event.Diagnostic {
	for _, statement := range script.Split(sql) {
		for _, m := range script.Databases(statement.Text) {
			if m.Name != t.Config.Database {
				return new(t.refusal("", 0, m.Name))
			}
		}
	}
	return nil
}

func (t Target) refusal(file string, line int, database string) event.Diagnostic {
	help := "Remove the statement, correct `database` under [postgres] in assay.toml, or "
	if database == t.Alias {
		help = "Remove the statement, take the name from current_database(), or "
	}
	message := fmt.Sprintf("a statement would create, drop or change the database %q on the shared server, which is not assay's", database)
	return problem.At(file, line, message, help+orPrivate)
}

// createRole accepts a role that an earlier template left on the server, if it is
// what the statement would make.
func (s session) createRole(ctx context.Context, statement script.Statement, role script.Mention) error {
	begin, keep, undo := "BEGIN", "COMMIT", "ROLLBACK"
	if s.conn.TxStatus() != 'I' {
		begin, keep, undo = "SAVEPOINT assay_role", "RELEASE assay_role", "ROLLBACK TO assay_role"
	}
	if err := admin.Exec(ctx, s.conn, begin, statement.Text, keep); admin.State(err) != duplicateObject {
		return err
	}
	// The server says what the statement means, with a role that is never committed.
	probe := "assay_probe_" + rand.Text()
	if err := admin.Exec(ctx, s.conn, undo, begin, role.In(statement.Text, probe)); err != nil {
		return err
	}
	differences, err := admin.Query(ctx, s.conn, roleDifferences, probe, role.Name)
	if err != nil {
		return err
	}
	if err := admin.Exec(ctx, s.conn, undo); err != nil {
		return err
	}
	var texts []string
	for _, row := range differences {
		if !s.setElsewhere(role.Name, row[0], row[1] == "t") {
			texts = append(texts, row[2])
		}
	}
	if wrong, err := s.hasOtherPassword(ctx, statement.Text, role.Name); err != nil {
		return err
	} else if wrong {
		texts = append(texts, "has another password")
	}
	if texts == nil {
		return nil
	}
	return problem.At(s.file.Path, statement.Line,
		fmt.Sprintf("the role %q is already on the shared server, and differs from this one: it %s", role.Name, strings.Join(texts, ", ")),
		"Alter the role there to match, drop it (after `assay db clean`), or "+orPrivate)
}

// roleDifferences lists how the role $2 differs from $1: the keyword or the other
// role concerned, whether it is a role, and a description. Further members do not
// change what a role may do.
const roleDifferences = `
	WITH facts AS (
		SELECT rolname = $1 AS wanted, f.* FROM pg_roles r, LATERAL (
			SELECT word, 'attribute' AS kind, CASE WHEN held THEN '' ELSE 'NO' END || upper(word) AS fact FROM (VALUES
				('superuser', rolsuper), ('inherit', rolinherit), ('createrole', rolcreaterole), ('createdb', rolcreatedb),
				('login', rolcanlogin), ('replication', rolreplication), ('bypassrls', rolbypassrls)) AS flags (word, held)
			UNION ALL SELECT 'connection', 'attribute', 'CONNECTION LIMIT ' || rolconnlimit
			UNION ALL SELECT 'valid', 'attribute', 'VALID UNTIL ' || coalesce(rolvaliduntil, 'infinity')
			UNION ALL SELECT pg_get_userbyid(roleid)::text, 'group', 'IN ROLE ' || pg_get_userbyid(roleid)
				FROM pg_auth_members WHERE member = r.oid
			UNION ALL SELECT pg_get_userbyid(member)::text, 'member', CASE WHEN admin_option THEN 'ADMIN ' ELSE 'ROLE ' END || pg_get_userbyid(member)
				FROM pg_auth_members WHERE roleid = r.oid AND pg_get_userbyid(member) <> current_user
		) AS f WHERE rolname IN ($1, $2))
	SELECT word, kind <> 'attribute', CASE WHEN wanted THEN 'lacks ' ELSE 'has ' END || fact FROM facts a
	WHERE (wanted OR kind = 'group') AND NOT EXISTS (SELECT FROM facts b WHERE b.wanted <> a.wanted AND b.fact = a.fact)
	ORDER BY 3`

// setElsewhere reports whether another statement decides a role's attribute, or
// its tie to another role. The server then rightly has what that one left.
func (t Target) setElsewhere(role, word string, isRole bool) bool {
	for _, file := range t.All {
		for _, statement := range script.Split(file.SQL) {
			head := script.Head(statement.Text, 3)
			alters := len(head) == 3 && head[0] == "alter" && slices.Contains([]string{"role", "user", "group"}, head[1])
			created, creates := script.CreatedRole(statement.Text)
			grants := head.Starts("grant") || head.Starts("revoke")
			if !alters && !creates && !grants {
				continue
			}
			words := script.Head(statement.Text, len(statement.Text))
			holds := func(name string) bool {
				return slices.ContainsFunc(words, func(w string) bool { return script.Unquoted(w) == name })
			}
			if isRole && created.Name != role && !slices.Contains(words, "on") && holds(role) && holds(word) ||
				!isRole && alters && script.Unquoted(head[2]) == role && (holds(word) || holds("no"+word)) {
				return true
			}
		}
	}
	return false
}

// hasOtherPassword logs in with the statement's password, since only a superuser
// may read the role's. A server that does not ask for it cannot tell tests either.
func (s session) hasOtherPassword(ctx context.Context, sql, role string) (bool, error) {
	words := script.Head(sql, len(sql))[3:]
	at := slices.Index(words, "password")
	if at < 0 || at+1 == len(words) || words[at+1] == "null" || s.setElsewhere(role, "password", false) {
		return false, nil
	}
	rows, err := admin.Query(ctx, s.conn, "SELECT p FROM pg_roles, CAST("+words[at+1]+` AS text) AS p
		WHERE rolname = $1 AND rolcanlogin AND coalesce(rolvaliduntil > now(), true) AND p !~ '^(md5[0-9a-f]{32}$|SCRAM-SHA-256[$]|$)'`, role)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	config := s.Config.Copy()
	config.User, config.Password = role, rows[0][0]
	return admin.State(admin.Run(ctx, config)) == wrongPassword, nil
}
