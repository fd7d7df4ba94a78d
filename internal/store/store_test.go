package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/assay-build/assay/internal/lock"
)

func openWith(t *testing.T, fill func(*Tx)) *Store {
	t.Helper()
	s, err := Open(t.TempDir())
	if err == nil {
		err = s.Update(fill)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func get(s *Store, key string) (value string, err error) {
	err = s.View(func(tx *Tx) { value = string(tx.Get(Notes, []byte(key))) })
	return value, err
}

func rewrite(t *testing.T, s *Store, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(s.path())
	if err == nil {
		err = os.WriteFile(s.path(), change(data), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamagedRecordReadsAsAbsent(t *testing.T) {
	s := openWith(t, func(tx *Tx) {
		tx.Put(Notes, []byte("a"), []byte("verdict: fail"))
		tx.Put(Notes, []byte("b"), []byte("untouched"))
	})
	rewrite(t, s, func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("fail"), []byte("pass")) })
	for key, want := range map[string]string{"a": "", "b": "untouched"} {
		if got, err := get(s, key); got != want || err != nil {
			t.Errorf("%s: got %q, %v", key, got, err)
		}
	}
}

func TestDamagedDatabaseIsSetAside(t *testing.T) {
	s := openWith(t, func(tx *Tx) { tx.Put(Notes, []byte("a"), []byte("value")) })
	rewrite(t, s, func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) })
	if _, err := get(s, "a"); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	if err := s.Update(func(tx *Tx) { tx.Put(Notes, []byte("a"), []byte("again")) }); err != nil {
		t.Fatal(err)
	}
	if got, err := get(s, "a"); got != "again" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReadingRenewsAnOldRecord(t *testing.T) {
	s := openWith(t, func(tx *Tx) {
		tx.put(Notes, []byte("read"), []byte("x"), tx.now.Add(-48*time.Hour))
		tx.put(Notes, []byte("idle"), []byte("x"), tx.now.Add(-24*time.Hour))
	})
	_, err := get(s, "read")
	err = errors.Join(err, s.Refresh(), s.Sweep(func(records []Record, _ int) []Record { return records[:1] }))
	read, _ := get(s, "read")
	idle, _ := get(s, "idle")
	if err != nil || read != "x" || idle != "" {
		t.Errorf("kept %q and %q, %v", read, idle, err)
	}
}

func TestOnlyAStoreOrAFreeFolderIsTaken(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		taken bool
	}{
		"other files":      {map[string]string{"notes": "mine"}, true},
		"a format":         {map[string]string{"format": "mine"}, false},
		"tools":            {map[string]string{"tools": "mine"}, false},
		"programs":         {map[string]string{"programs": "mine", "format": ""}, false},
		"a store begun":    {map[string]string{"format": "1\n", "tools": ""}, true},
		"an empty format":  {map[string]string{"format": ""}, true},
		"a damaged format": {map[string]string{"format": "?", "assay.db": "", "tools": ""}, true},
	} {
		dir := t.TempDir()
		for file, text := range c.files {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, err := Open(dir)
		want := c.files["format"]
		if c.taken {
			want = "1\n"
		}
		if format, _ := os.ReadFile(filepath.Join(dir, "format")); (err == nil) != c.taken || string(format) != want {
			t.Errorf("%s: format is %q, %v", name, format, err)
		}
	}
}

func TestAPanicOfTheCallerIsNoDamage(t *testing.T) {
	s := openWith(t, func(tx *Tx) { tx.Put(Notes, []byte("a"), []byte("value")) })
	for name, transact := range map[string]func(func(*Tx)) error{"View": s.View, "Update": s.Update} {
		func() {
			defer func() {
				if cause := recover(); cause != "a bug" {
					t.Errorf("%s: recovered %v", name, cause)
				}
			}()
			_ = transact(func(tx *Tx) { tx.Scan(Notes, nil, func(string, []byte) { panic("a bug") }) })
		}()
		if got, err := get(s, "a"); got != "value" || err != nil {
			t.Errorf("after %s: got %q, %v", name, got, err)
		}
	}
}

func TestDamageThatAReadFindsIsSetAside(t *testing.T) {
	s := openWith(t, func(tx *Tx) { tx.Put(Notes, []byte("a"), []byte("value")) })
	// bbolt opens a database whose first two pages are whole.
	head := 2 * os.Getpagesize()
	rewrite(t, s, func(data []byte) []byte { return append(data[:head], bytes.Repeat([]byte("x"), len(data)-head)...) })
	if _, err := get(s, "a"); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func TestASuspendedProcessIsAwaitedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openWith(t, func(*Tx) {})
		unlock, err := lock.Try(s.dir, lock.Shared)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		start := time.Now()
		for range 5 {
			if err := errors.Join(s.View(func(*Tx) {}), s.Update(func(*Tx) {})); !errors.Is(err, lock.ErrHeld) {
				t.Errorf("got %v", err)
			}
		}
		if waited := time.Since(start); waited >= 2*lockWait {
			t.Errorf("waited %s", waited)
		}
	})
}

func TestADeletedStoreIsBegunAgain(t *testing.T) {
	s := openWith(t, func(*Tx) {})
	err := errors.Join(os.RemoveAll(s.dir), s.Update(func(tx *Tx) { tx.Put(Notes, []byte("a"), []byte("value")) }))
	if got, _ := get(s, "a"); got != "value" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFreePageFarBeyondTheEndIsDamage(t *testing.T) {
	// ext4 allows a write at the first of these, and refuses one at the second.
	for _, page := range []uint64{1 << 29, 1 << 45} {
		put := func(tx *Tx) { tx.Put(Notes, []byte("a"), []byte("value")) }
		s := openWith(t, put)
		rewrite(t, s, func(data []byte) []byte {
			// Each of the two meta pages names a page that lists the free ones, after its header.
			const listAt, countAt, header = 48, 10, 16
			size, order := os.Getpagesize(), binary.NativeEndian
			for meta := range 2 {
				list := data[int(order.Uint64(data[meta*size+listAt:]))*size:]
				for i := range int(order.Uint16(list[countAt:])) {
					order.PutUint64(list[header+8*i:], page+uint64(i))
				}
			}
			return data
		})
		if err := s.Update(put); !errors.Is(err, ErrDamaged) {
			t.Fatalf("page %d: got %v", page, err)
		}
		if info, err := os.Stat(s.path() + ".damaged"); err != nil || info.Size() > 1<<20 {
			t.Errorf("page %d: the file that was set aside is %+v (%v)", page, info, err)
		}
		if err := s.Update(put); err != nil {
			t.Fatal(err)
		}
	}
}
