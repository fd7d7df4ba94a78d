package script

import "testing"

func TestEffectOf(t *testing.T) {
	for sql, want := range map[string]struct {
		effect Effect
		name   string
	}{
		"-- ping": {Reads, ""},
		"(SELECT count(*), 'insert' FROM t) FOR NO KEY UPDATE": {Reads, ""},
		"select * from t for update":                           {Reads, ""},
		"COPY t TO STDOUT":                                     {Reads, ""},
		"SET x = 1":                                            {Reads, ""},
		"ROLLBACK TO SAVEPOINT a":                              {Reads, ""},
		"begin isolation level serializable":                   {Begins, ""},
		"/* c */ END;":                                         {Commits, "COMMIT"},
		"rollback":                                             {RollsBack, ""},
		"insert into shop.orders values ('secret')":            {Writes, "INSERT INTO shop.orders"},
		"WITH a AS (UPDATE t SET x = 1 RETURNING *) TABLE a":   {Writes, "UPDATE t"},
		`SELECT "place"(1)`:                                    {Writes, `SELECT "place"`},
		"SELECT 1 INTO t":                                      {Writes, "SELECT"},
		"COPY t FROM STDIN":                                    {Writes, "COPY"},
		"WITH long AS (SELECT ...":                             {Writes, "WITH"},
		"select pg_catalog.pg_notify('a', 'b')":                {Writes, "SELECT pg_notify"},
		"SELECT nextval('invoices')":                           {Writes, "SELECT nextval"},
		"truncate t":                                           {Writes, "TRUNCATE"},
	} {
		if effect, name := EffectOf(sql, func(function string) bool { return function == "place" }); effect != want.effect || name != want.name {
			t.Errorf("%s: got %v %q, want %v", sql, effect, name, want)
		}
	}
}
