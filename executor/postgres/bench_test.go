package postgres_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay-build/assay/executor/postgres"
)

const firstQuery = "INSERT INTO t0 (id, name) VALUES (1, 'a')"

// fiftyTables returns options whose template is already built.
func fiftyTables(b *testing.B, m mode, seed string) postgres.Options {
	var schema strings.Builder
	for i := range 50 {
		fmt.Fprintf(&schema, "CREATE TABLE t%d (id bigserial PRIMARY KEY, name text NOT NULL, at timestamptz); CREATE INDEX ON t%[1]d (name);\n", i)
	}
	options := m.options(b)
	options.Jobs = 2
	options.Migrations = write(b, map[string]string{"1.sql": schema.String()})
	options.Seed = []string{filepath.Join(write(b, map[string]string{"s": seed}), "s")}
	provider := open(b, options)
	crowd(b, provider, 1, 1, firstQuery)
	check(b, provider.Close())
	return options
}

// A run in which no test connects, or ever did.
func BenchmarkOpen(b *testing.B) {
	options := disposable.options(b)
	for b.Loop() {
		provider := postgres.Open(options)
		check(b, provider.Available())
		check(b, provider.Close())
	}
}

// A run whose tests are all cached.
func BenchmarkIdentity(b *testing.B) {
	options := fiftyTables(b, disposable, "")
	for b.Loop() {
		provider := postgres.Open(options)
		_, err := provider.Identity(b.Context())
		check(b, err)
		check(b, provider.Close())
	}
}

// A whole run of 200 tests, two at a time, from Open to Close.
func Benchmark200Tests(b *testing.B) {
	for _, m := range []mode{private, disposable, named} {
		b.Run(string(m), func(b *testing.B) {
			options := fiftyTables(b, m, "")
			for b.Loop() {
				provider := postgres.Open(options)
				crowd(b, provider, 200, 2, firstQuery, "CREATE TABLE same ()")
				check(b, provider.Close())
			}
		})
	}
}

// One test after another, with a pause in which the next clone gets ready.
func BenchmarkReadyClone(b *testing.B) {
	const large = "CREATE TABLE large AS SELECT i, repeat('x', 1000) AS filler FROM generate_series(1, 450000) i"
	for _, c := range []struct {
		name, seed, query string
		mode              mode
		login             []string
	}{
		{"private", "", firstQuery, private, nil},
		{"private-own-login", "", firstQuery, private, []string{"user=app", "dbname=app"}},
		{"private-500MB-untouched", large, firstQuery, private, nil},
		{"private-500MB-touched", large, "SELECT * FROM large LIMIT 1", private, nil},
		{"disposable", "", firstQuery, disposable, nil},
		{"named", "", firstQuery, named, nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			provider := open(b, fiftyTables(b, c.mode, c.seed))
			var connected, answered []float64
			for b.Loop() {
				a, start := begin(b, provider), time.Now()
				conn := a.connect(c.login...)
				connected = append(connected, time.Since(start).Seconds()*1000)
				run(b, conn, c.query)
				answered = append(answered, time.Since(start).Seconds()*1000)
				a.finish()
				time.Sleep(200 * time.Millisecond)
			}
			b.ReportMetric(0, "ns/op")
			for unit, times := range map[string][]float64{"median-ms-to-login": connected, "median-ms-to-answer": answered} {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2], unit)
			}
		})
	}
}
