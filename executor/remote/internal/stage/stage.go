// Package stage carries a workspace and programs to a worker, exactly.
//
// The protocol's trees lose modes and times, want names in UTF-8, and may not
// hold every symbolic link. So an action's input files are named by their
// digests, and a manifest says where and how each belongs.
package stage

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/assay-build/assay/executor/remote/internal/reapi"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/store"
)

const manifestName = "manifest"

// Manifest describes one job.
type Manifest struct {
	// Root is the workspace's path on the client.
	Root string
	// Entries has each folder before what it holds.
	Entries  []Entry
	Programs []Entry
	Request  []byte
	Timeout  time.Duration
	// Timeless has Pack give every entry one time, as no two checkouts agree on theirs.
	Timeless bool
}

// noTime is that time. Some programs take 0 for a file that is absent.
const noTime = 1e18

// Encode gives equal manifests equal bytes, as gob does not.
func (m Manifest) Encode() []byte {
	var e store.Encoder
	e.Text(m.Root)
	e.Bytes(m.Request)
	e.Int(int64(m.Timeout))
	for _, entries := range [][]Entry{m.Entries, m.Programs} {
		e.Int(int64(len(entries)))
		for _, entry := range entries {
			e.Text(entry.Path)
			e.Int(int64(entry.Mode))
			e.Int(entry.Modified)
			e.Digest(entry.Content.Hash)
			e.Int(entry.Content.Size)
			e.Text(entry.Link)
		}
	}
	return Seal(e)
}

func decodeManifest(data []byte) (Manifest, error) {
	d := store.NewDecoder(data)
	m := Manifest{Root: d.Text(), Request: d.Bytes(), Timeout: time.Duration(d.Int())}
	for _, entries := range []*[]Entry{&m.Entries, &m.Programs} {
		for n := d.Int(); n > 0 && d.OK(); n-- {
			*entries = append(*entries, Entry{
				Path: d.Text(), Mode: fs.FileMode(d.Int()), Modified: d.Int(), Content: reapi.Digest{Hash: d.Digest(), Size: d.Int()}, Link: d.Text(),
			})
		}
	}
	if !d.OK() {
		return Manifest{}, errors.New("it is cut short")
	}
	return m, nil
}

// Entry is a folder, a regular file or a symbolic link.
type Entry struct {
	Path     string
	Mode     fs.FileMode
	Modified int64
	Content  reapi.Digest
	Link     string
}

func inputName(d reapi.Digest) string {
	name := hex.EncodeToString(d.Hash[:])
	return "files/" + name[:1] + "/" + name
}

// Packer hashes each version of a file once. The zero Packer is ready, and safe
// for concurrent use.
type Packer struct {
	blobs sync.Map // version to func() (reapi.Blob, error)
}

type version struct {
	path  string
	stamp stamp.Stamp
}

// Blob returns a regular file's content.
func (p *Packer) Blob(path string) (reapi.Blob, error) {
	info, err := os.Stat(path)
	if err != nil {
		return reapi.Blob{}, err
	}
	hash, _ := p.blobs.LoadOrStore(version{path, stamp.Of(info)}, sync.OnceValues(func() (reapi.Blob, error) { return reapi.FileBlob(path) }))
	return hash.(func() (reapi.Blob, error))()
}

// Pack completes a manifest with paths from its root and with programs, and
// returns the inputs. It leaves out a path that cannot be read or is reached
// through a link.
func (p *Packer) Pack(m Manifest, paths, programs []string) (*reapi.Tree, error) {
	tree := &reapi.Tree{}
	folders := map[string]bool{}
	var add func(name string) (isFolder bool)
	add = func(name string) bool {
		if isFolder, seen := folders[name]; seen || name != "." && !add(filepath.Dir(name)) {
			return isFolder
		}
		entry, ok := p.describe(filepath.Join(m.Root, name), tree)
		if m.Timeless {
			entry.Modified = noTime
		}
		if entry.Path = name; ok {
			m.Entries = append(m.Entries, entry)
		}
		folders[name] = entry.Mode.IsDir()
		return folders[name]
	}
	for _, name := range slices.Sorted(slices.Values(paths)) {
		if filepath.IsLocal(name) {
			add(filepath.Clean(name))
		}
	}
	for _, path := range programs {
		blob, err := p.Blob(path)
		if err != nil {
			return nil, err
		}
		tree.Add(inputName(blob.Digest), blob, false)
		m.Programs = append(m.Programs, Entry{Path: filepath.Base(path), Mode: 0o755, Content: blob.Digest})
	}
	tree.Add(manifestName, reapi.NewBlob(m.Encode()), false)
	return tree, nil
}

func (p *Packer) describe(path string, tree *reapi.Tree) (Entry, bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return Entry{}, false
	}
	entry := Entry{Mode: info.Mode(), Modified: info.ModTime().UnixNano()}
	switch info.Mode().Type() {
	case fs.ModeDir:
	case fs.ModeSymlink:
		entry.Link, err = os.Readlink(path)
	case 0:
		var blob reapi.Blob
		if blob, err = p.Blob(path); err == nil {
			entry.Content = blob.Digest
			tree.Add(inputName(blob.Digest), blob, false)
		}
	default:
		return Entry{}, false
	}
	return entry, err == nil
}

// Seal compresses a manifest or an answer, and adds a checksum: not every
// worker verifies its inputs.
func Seal(data []byte) []byte {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(true)) // The options are valid.
	return encoder.EncodeAll(data, nil)
}

// Unseal undoes Seal.
func Unseal(sealed []byte) ([]byte, error) {
	const limit = 4 << 30
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(limit))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(sealed, nil)
}

// Folder is an action's input root on a worker.
type Folder string

// Workspace is where Unpack puts the workspace. It keeps the last element of its name.
func (f Folder) Workspace(m Manifest) string {
	return filepath.Join(string(f), "workspace", filepath.Base(m.Root))
}

// Programs is where Unpack puts the programs.
func (f Folder) Programs(m Manifest) []string {
	paths := make([]string, len(m.Programs))
	for i, program := range m.Programs {
		paths[i] = filepath.Join(string(f), "programs", strconv.Itoa(i), program.Path)
	}
	return paths
}

// Manifest reads the manifest.
func (f Folder) Manifest() (m Manifest, err error) {
	data, err := os.ReadFile(filepath.Join(string(f), manifestName))
	if err == nil {
		data, err = Unseal(data)
	}
	if err == nil {
		m, err = decodeManifest(data)
	}
	if err != nil {
		return m, fmt.Errorf("cannot read the manifest: %w", err)
	}
	return m, nil
}

// Unpack copies the files, because a worker's inputs may be links into its cache.
func (f Folder) Unpack(m Manifest) error {
	copies := map[reapi.Digest]string{}
	for i, path := range f.Programs(m) {
		program, err := m.Programs[i], os.MkdirAll(filepath.Dir(path), 0o755)
		if first, shared := copies[program.Content]; shared {
			err = errors.Join(err, os.Link(first, path))
		} else {
			copies[program.Content], err = path, errors.Join(err, f.copy(program, path), os.Chmod(path, program.Mode))
		}
		if err != nil {
			return err
		}
	}
	root := f.Workspace(m)
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	for _, entry := range m.Entries {
		var err error
		switch path := filepath.Join(root, entry.Path); entry.Mode.Type() {
		case fs.ModeDir:
			err = os.MkdirAll(path, 0o700)
		case fs.ModeSymlink:
			err = os.Symlink(entry.Link, path)
		default:
			err = f.copy(entry, path)
		}
		if err != nil {
			return err
		}
	}
	// A folder's own mode and time come after all that it holds. What a file system
	// cannot keep shows in the digests that the worker returns.
	for _, entry := range slices.Backward(m.Entries) {
		path, modified := filepath.Join(root, entry.Path), unix.NsecToTimespec(entry.Modified)
		if entry.Link == "" {
			_ = os.Chmod(path, entry.Mode)
		}
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
	}
	return nil
}

func (f Folder) copy(entry Entry, path string) error {
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	copied, err := reapi.CopyFile(to, filepath.Join(string(f), inputName(entry.Content)))
	if err == nil && copied != entry.Content {
		err = fmt.Errorf("its copy of %s is damaged", entry.Path)
	}
	return errors.Join(err, to.Close())
}
