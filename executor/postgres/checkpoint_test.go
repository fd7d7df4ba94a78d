package postgres_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/server"
)

func TestCheckpoint(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		a := begin(t, open(t, m.withSchema(t)))
		idle := a.connect()
		run(t, idle, `INSERT INTO items VALUES (1, E'a\tb');
			CREATE TABLE "Odd name" (id int GENERATED ALWAYS AS IDENTITY, item int REFERENCES items, twice int GENERATED ALWAYS AS (id * 2) STORED);
			INSERT INTO "Odd name" (item) VALUES (1);
			CREATE FUNCTION add_item(n int) RETURNS void LANGUAGE sql AS 'INSERT INTO items VALUES (n)'`)
		var (
			mu                sync.Mutex
			changes           []string
			arrives, answered = true, true
		)
		fate := func(a, b bool) {
			mu.Lock()
			defer mu.Unlock()
			arrives, answered = a, b
		}
		check(t, a.Checkpoint(t.Context(), func(change string) (bool, bool) {
			mu.Lock()
			defer mu.Unlock()
			if change == "" {
				return true, true
			}
			changes = append(changes, change)
			return arrives, answered
		}))

		run(t, idle, "BEGIN", `INSERT INTO "Odd name" (item) VALUES (1)`, "COMMIT", "BEGIN; DELETE FROM \"Odd name\"; ROLLBACK", "CREATE TABLE more (id serial)")
		ask(t, idle, "SELECT add_item(2)")
		run(t, idle, "PREPARE touch AS UPDATE items SET id = id")
		check(t, idle.ExecPrepared(t.Context(), "touch", nil, nil, nil).Read().Err)
		fate(false, false)
		_, unsent := admin.Query(t.Context(), a.connect(), "INSERT INTO items VALUES ($1)", "3")
		fate(true, false)
		lost := admin.Exec(t.Context(), a.connect(), "BEGIN", "INSERT INTO items VALUES (4)", "COMMIT")
		if unsent == nil || lost == nil {
			t.Errorf("the sessions that were cut off got %v and %v", unsent, lost)
		}
		fate(true, true)
		expect(t, idle, "SELECT id FROM items ORDER BY id", "1\n2\n4")
		if want := []string{"COMMIT", "COMMIT of CREATE", "COMMIT of SELECT add_item", "COMMIT of EXECUTE", "COMMIT of INSERT INTO items", "COMMIT"}; !slices.Equal(changes, want) {
			t.Errorf("the changes were %q, want %q", changes, want)
		}

		run(t, a.connect(), "BEGIN", "LOCK items")
		check(t, a.Restore(t.Context()))
		expect(t, idle, "SELECT *, to_regclass('more') IS NULL FROM items", "1 a\tb t")
		expect(t, idle, `INSERT INTO "Odd name" (item) VALUES (1) RETURNING id, (SELECT sum(twice) FROM "Odd name")`, "2 2")

		run(t, idle, "ALTER TABLE items ADD extra int")
		if err := a.Restore(t.Context()); err == nil || !strings.Contains(err.Error(), "public.items was altered") {
			t.Errorf("after a change of the schema: %v", err)
		}
		a.finish()
	}, private, disposable)
}

func TestClock(t *testing.T) {
	if _, err := server.FindFaketime(); err != nil {
		lacks(t, err.Error())
	}
	options := private.withSchema(t)
	options.Clock = true
	a, start := begin(t, open(t, options)), time.Date(2000, 1, 1, 1, 0, 0, 0, time.FixedZone("", 3600))
	check(t, a.SetClock(start))
	conn := a.connect()
	expect(t, conn, "SELECT now()", "2000-01-01 00:00:00+00")
	check(t, a.SetClock(start.Add(24*time.Hour+290*time.Millisecond)))
	expect(t, conn, "SELECT now()", "2000-01-02 00:00:00.29+00")
	check(t, a.SetClock(time.Time{}))
	expect(t, conn, "SELECT now() > '2020-01-01'", "t")
	a.finish()

	options.Sandbox, options.Dir = nil, filepath.Join(t.TempDir(), "store")
	if err := begin(t, open(t, options)).SetClock(start); err == nil || !strings.Contains(err.Error(), "private server") {
		t.Errorf("on a shared server: %v", err)
	}
}
