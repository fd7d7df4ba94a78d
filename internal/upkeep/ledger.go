package upkeep

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/assay-build/assay/internal/store"
)

const (
	ledgerFile   = "collected"
	databaseFile = "assay.db"
	blobsFolder  = "blobs"
	// blobRest is how long a folder of blobs must be unchanged for its time to vouch for its size.
	blobRest = 2 * time.Second
)

// ledger is what the last check of a store's size found. It spares the next check
// the folders that have not changed since.
type ledger struct {
	Cap, Total int64
	// Database is the size and the time of its file.
	Database string
	// Folders holds sizes by a folder's name and time.
	Folders map[string]int64

	dir string
	// earlier is the Folders of the last check.
	earlier map[string]int64
}

func newLedger(dir string) *ledger { return &ledger{dir: dir, Folders: map[string]int64{}} }

func readLedger(dir string) *ledger {
	l := newLedger(dir)
	if data, err := os.ReadFile(filepath.Join(dir, ledgerFile)); err != nil || json.Unmarshal(data, l) != nil {
		return newLedger(dir)
	}
	l.earlier, l.Folders = l.Folders, map[string]int64{}
	return l
}

func (l *ledger) write() error {
	l.Database = l.databaseStamp()
	data, _ := json.Marshal(l) // Strings and numbers always encode.
	return store.WriteFile(filepath.Join(l.dir, ledgerFile), data)
}

func (l *ledger) databaseStamp() string {
	info, err := os.Stat(filepath.Join(l.dir, databaseFile))
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// list returns what one of the store's folders holds, if that is there yet.
func (l *ledger) list(folder string) (infos []fs.FileInfo) {
	entries, _ := os.ReadDir(filepath.Join(l.dir, folder))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}

// results returns the size of the database and the blobs.
func (l *ledger) results() (size int64) {
	if info, err := os.Stat(filepath.Join(l.dir, databaseFile)); err == nil {
		size = info.Size()
	}
	return size + l.sizeOfAll(blobsFolder)
}

// sizeOfAll measures a folder whose files never change, and lie in folders of their own.
func (l *ledger) sizeOfAll(folder string) (size int64) {
	for _, info := range l.list(folder) {
		size += l.sizeOf(folder, info, blobRest)
	}
	return size
}

// sizeOf measures a folder. The size is remembered if the folder's time is older than rest.
func (l *ledger) sizeOf(parent string, folder fs.FileInfo, rest time.Duration) int64 {
	key := fmt.Sprint(parent, "/", folder.Name(), " ", folder.ModTime().UnixNano())
	rested := time.Since(folder.ModTime()) >= rest
	size, known := l.earlier[key]
	if !known {
		_ = filepath.WalkDir(filepath.Join(l.dir, parent, folder.Name()), func(_ string, entry fs.DirEntry, err error) error { // What has gone takes no room.
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil {
					size += store.Room(info)
				}
			}
			return nil
		})
	}
	if rested {
		l.Folders[key] = size
	}
	return size
}
