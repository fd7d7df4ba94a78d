// Package kept records the databases of failed tests. One on a named server
// stays there. One on a server of assay's own is saved as SQL, which is small
// and outlives an upgrade of PostgreSQL.
package kept

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Place says where a kept database is. It holds no login.
type Place struct {
	// Server is host:port, or empty for a database that is saved as SQL.
	Server   string `json:"server,omitempty"`
	Database string `json:"database"`
}

// Record describes one kept database.
type Record struct {
	ID   string    `json:"-"`
	Test string    `json:"test"`
	Time time.Time `json:"time"`
	Place
}

// Shelf is the folder of records.
type Shelf string

// Dump is the path of a record's SQL.
func (s Shelf) Dump(id string) string { return filepath.Join(string(s), id, "dump.sql") }

func (s Shelf) record(id string) string { return filepath.Join(string(s), id, "record.json") }

// Add calls keep with the path for the SQL, and lists the database only once
// that has succeeded.
func (s Shelf) Add(test string, keep func(file string) (Place, error)) (id string, err error) {
	id = fmt.Sprintf("%08x", rand.Uint32())
	if err := errors.Join(os.MkdirAll(string(s), 0o700), os.Mkdir(filepath.Join(string(s), id), 0o700)); err != nil {
		return "", err
	}
	place, err := keep(s.Dump(id))
	var data []byte
	if err == nil {
		data, err = json.Marshal(Record{Test: test, Time: time.Now(), Place: place})
	}
	if err == nil {
		err = os.WriteFile(s.record(id), data, 0o600)
	}
	if err != nil {
		return "", errors.Join(err, s.Remove(id))
	}
	return id, nil
}

// List returns the records, newest first, and the ids of folders that lack one.
func (s Shelf) List() (records []Record, damaged []string, err error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		record := Record{ID: entry.Name()}
		if data, err := os.ReadFile(s.record(record.ID)); err == nil && json.Unmarshal(data, &record) == nil {
			records = append(records, record)
		} else {
			damaged = append(damaged, record.ID)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return b.Time.Compare(a.Time) })
	return records, damaged, err
}

// Remove forgets a database, and removes its SQL.
func (s Shelf) Remove(id string) error { return os.RemoveAll(filepath.Join(string(s), id)) }
