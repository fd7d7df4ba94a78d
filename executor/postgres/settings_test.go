package postgres_test

import (
	"crypto/tls"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestSettings(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		options := m.options(t)
		options.Migrations = write(t, map[string]string{"1.sql": "CREATE TABLE seen AS SELECT current_setting('app.name') AS name;" +
			"DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET lock_timeout = 7', current_database()); END $$"})
		level := map[mode]string{private: "logical", disposable: "logical", named: "replica"}[m]
		options.Settings = map[string]string{"wal_level": level, "app.name": `a 'b' \c`, "lock_timeout": "5", "work_mem": "5MB"}
		a := begin(t, open(t, options))
		conn := a.connect("options=-c%20work_mem%3D6MB")
		expect(t, conn, "SELECT name, current_setting('app.name') FROM seen", `a 'b' \c a 'b' \c`)
		expect(t, conn, "SELECT current_setting('wal_level'), current_setting('lock_timeout'), current_setting('work_mem')", level+" 7ms 6MB")
		if m == private {
			run(t, a.connect("replication=database"), "CREATE_REPLICATION_SLOT changes TEMPORARY LOGICAL pgoutput")
		}
		a.finish()
	})
}

func TestRefusedSettings(t *testing.T) {
	for _, c := range []struct {
		mode              mode
		name, value, says string
	}{
		{disposable, "wal_depth", "logical", "unrecognized configuration parameter"},
		{disposable, "wal_level", "logicl", "Available values"},
		{disposable, "shared_preload_libraries", "absent", "could not access"},
		{disposable, "session_preload_libraries", "absent", "could not access"},
		{named, "wal_depth", "logical", "unrecognized configuration parameter"},
		{named, "wal_level", "logical", "has wal_level = replica"},
	} {
		options := c.mode.options(t)
		options.Settings = map[string]string{"jit": "off", c.name: c.value}
		a := begin(t, open(t, options))
		_, _ = a.dial()
		<-a.Denied()
		diagnosed(t, a.End(t.Context(), "").Broken, event.ConfigInvalid, c.name, c.says)
	}
}

func TestTLS(t *testing.T) {
	a := begin(t, open(t, disposable.withSchema(t)))
	conn := a.connect("sslmode=require")
	if _, encrypted := conn.Conn().(*tls.Conn); !encrypted {
		t.Errorf("the connection is a %T", conn.Conn())
	}
	expect(t, conn, "SELECT count(*) FROM items", "0")
	if _, err := a.dial("sslmode=verify-full"); err == nil {
		t.Error("a certificate that nobody signed was verified")
	}
	a.finish()
}
