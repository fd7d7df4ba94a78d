package sandbox

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// interpreterLimit covers the kernel's deepest chain of scripts, and a loader.
	interpreterLimit = 7
	// headerSize is how much of a file the kernel reads to learn its format.
	headerSize = 256
)

// exec records a program and the interpreters and loader that the kernel opens
// for it without any system call.
func (c *call) exec(n name, arguments uint64) {
	if c.execs++; path.Base(n.text) == "git" && c.hasArgument(arguments, "diff-index", "diff-files") {
		c.giveUp("it had git compare the times in its index")
	}
	for range interpreterLimit {
		t := c.resolve(n)
		if !t.is(unix.S_IFREG) {
			c.use(t, Stat)
			return
		}
		c.use(t, Exec)
		next, err := c.interpreterOf(t)
		if err != nil {
			c.giveUp(fmt.Sprintf("it ran %s, whose interpreter is unknown: %v", t.path, err))
		}
		if next == "" {
			return
		}
		n = name{base: unix.AT_FDCWD, text: next}
	}
}

// hasArgument reports whether one of the first in a list of a program's arguments is among some words.
func (c *call) hasArgument(list uint64, words ...string) bool {
	const pointerSize, first = 8, 32
	for i := range uint64(first) {
		pointer, ok := c.read(list+i*pointerSize, pointerSize)
		if !ok {
			return false
		}
		if text, ok := c.text(binary.NativeEndian.Uint64(pointer)); !ok || slices.Contains(words, text) {
			return ok
		}
	}
	return false
}

func (c *call) interpreterOf(t target) (string, error) {
	folder, name := c.locate(cmp.Or(t.unlinked, t.path))
	var stat unix.Stat_t
	if unix.Fstatat(folder, name, &stat, 0) == nil && stat.Mode&0o111 == 0 {
		// The kernel will refuse it.
		return "", nil
	}
	fd, err := unix.Openat(folder, name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return "", err
	}
	file := os.NewFile(uintptr(fd), t.path)
	defer func() { _ = file.Close() }()
	return interpreter(file)
}

// interpreter returns the path on a script's #! line, or an ELF file's loader,
// or nothing.
func interpreter(file io.ReaderAt) (string, error) {
	header := make([]byte, headerSize)
	size, err := file.ReadAt(header, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if line, ok := bytes.CutPrefix(header, []byte("#!")); ok {
		line = bytes.TrimLeft(line, " \t")
		if end := bytes.IndexAny(line, " \t\n\x00"); end >= 0 {
			return string(line[:end]), nil
		}
		return "", nil
	}
	if bytes.HasPrefix(header, []byte("\x7fELF")) {
		return loader(file, header)
	}
	// The kernel refuses plain text. Other formats can have a binfmt_misc handler.
	if bytes.IndexByte(header[:size], 0) >= 0 {
		return "", errors.New("it is neither a script nor an ELF file")
	}
	return "", nil
}

// loader reads the few fields that it needs itself: debug/elf refuses files
// with damaged sections, which the kernel runs.
func loader(file io.ReaderAt, header []byte) (string, error) {
	const (
		class64, entrySize, interpreterEntry = 2, 56, 3

		// In the file's header.
		atClass, atMachine, atEntries, atEntryCount = 4, 18, 32, 56
		// In each entry.
		atOffset, atSize = 8, 32
	)
	order := binary.LittleEndian
	if header[atClass] != class64 || order.Uint16(header[atMachine:]) != nativeMachine {
		return "", errors.New("it is for another architecture")
	}
	// The kernel refuses a file that is cut short, so short reads are harmless.
	entries := make([]byte, entrySize*int(order.Uint16(header[atEntryCount:])))
	if _, err := file.ReadAt(entries, int64(order.Uint64(header[atEntries:]))); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	for ; len(entries) > 0; entries = entries[entrySize:] {
		if order.Uint32(entries) != interpreterEntry {
			continue
		}
		path := make([]byte, min(order.Uint64(entries[atSize:]), unix.PathMax))
		if _, err := file.ReadAt(path, int64(order.Uint64(entries[atOffset:]))); err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		return unix.ByteSliceToString(path), nil
	}
	return "", nil
}
