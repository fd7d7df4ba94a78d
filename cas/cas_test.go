package cas

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/assay-build/assay/internal/stamp"
)

func TestJoinKeepsListsApart(t *testing.T) {
	list := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("a\x00\x02")), 0, 3, -1), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		a, b := list.Draw(t, "a"), list.Draw(t, "b")
		if (Join(a...) == Join(b...)) != slices.Equal(a, b) {
			t.Fatal("digests and lists disagree")
		}
	})
}

func TestMemoSeesAnEditThatKeepsSizeAndTime(t *testing.T) {
	path, modified := filepath.Join(t.TempDir(), "file"), time.Unix(1e9, 0)
	memo := &Memo{}
	for i, text := range []string{"one", "two", "six", "ten"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, modified, modified); err != nil {
			t.Fatal(err)
		}
		if i%2 == 0 {
			time.Sleep(2 * stamp.Tick) // Only a settled file is remembered.
		}
		if got, err := memo.File(path); err != nil || got != Sum([]byte(text)) {
			t.Fatalf("%s: got %s, %v", text, got, err)
		}
		saved, _ := memo.MarshalBinary()
		if bytes.Contains(saved, []byte(path)) {
			t.Fatal("the memo holds a path in the clear")
		}
		memo = &Memo{}
		if err := memo.UnmarshalBinary(saved); err != nil || len(memo.entries) != 1 {
			t.Fatalf("%d entries, %v", len(memo.entries), err)
		}
	}
}

func TestDamagedBlobIsRefusedAndMended(t *testing.T) {
	blobs := NewBlobs(t.TempDir())
	digest, err := blobs.Put([]byte("content"))
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(blobs.path(digest), []byte("contant"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := blobs.Get(digest); err == nil {
		t.Fatalf("got %q", data)
	}
	if _, err := blobs.Put([]byte("content")); err != nil {
		t.Fatal(err)
	}
	if data, err := blobs.Get(digest); err != nil || string(data) != "content" {
		t.Fatalf("got %q, %v", data, err)
	}
}
