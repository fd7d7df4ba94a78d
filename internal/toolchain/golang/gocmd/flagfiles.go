package gocmd

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/workspace"
)

// ToolWords splits the values of -gcflags, -asmflags or -ldflags into all that
// could be a flag or a path. Each @file, which the C linker accepts, is followed by
// the words that it holds. dir is where the tool runs.
func ToolWords(dir string, values []string) []string {
	var words []string
	var add func(text string)
	add = func(text string) {
		// A path can hold the characters that also separate words, so both readings count.
		whole := slices.Concat(SplitQuoted(text), strings.Split(strings.ReplaceAll(text, "\r", ""), "\n"))
		pieces := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n=,'\"", r) })
		for _, word := range whole {
			if _, value, ok := strings.Cut(word, "="); ok {
				whole = append(whole, value)
			}
		}
		for _, word := range slices.Concat(pieces, whole) {
			file, isResponse := strings.CutPrefix(word, "@")
			isResponse = isResponse && !slices.Contains(words, word)
			if words = append(words, word); isResponse {
				held, _ := os.ReadFile(Absolute(dir, file)) // One that is absent is the tool's to report.
				add(string(held))
			}
		}
	}
	for _, value := range values {
		add(value)
	}
	return words
}

// NamedFiles lists every file that a tool's words may name. Most do not exist.
// The go command's own cache looks at none of them.
func NamedFiles(dir string, words []string) []string {
	_, files := SearchPaths(dir, words)
	for i, word := range words {
		if word != "" && word[0] != '-' {
			files = append(files, Absolute(dir, strings.TrimPrefix(word, "@")))
		}
		if i > 0 && slices.Contains([]string{"extld", "extar"}, strings.TrimLeft(words[i-1], "-")) {
			if program, err := exec.LookPath(word); err == nil {
				files = append(files, program)
			}
		}
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular()
	})
}

// FlagFiles lists the files that the flags may give to the compiler and the linker, in dir.
func (o *Options) FlagFiles(dir string) []string {
	files := NamedFiles(dir, ToolWords(dir, slices.Concat(o.GCFlags, o.LDFlags)))
	if profile := o.Values["pgo"]; !o.FindsProfiles() && profile != "off" {
		files = append(files, Absolute(dir, profile))
	}
	return files
}

// FindsProfiles reports whether a main package is built with the default.pgo in its folder.
func (o *Options) FindsProfiles() bool {
	profile, given := o.Values["pgo"]
	return !given || profile == "auto"
}

// ProfileName is the file that the go command looks for in a main package's folder.
const ProfileName = "default.pgo"

// DigestFiles covers those of some files that exist, by base name. It is "" if none does.
func (t *Toolchain) DigestFiles(paths []string) string {
	var parts []string
	for _, path := range paths {
		if digest, err := t.Memo.File(path); err == nil {
			parts = append(parts, filepath.Base(path), string(digest[:]))
		}
	}
	if parts == nil {
		return ""
	}
	return cas.Join(parts...).String()
}

// Respell makes the files that flags name from the user's folder hold in a module's,
// where the go command runs. Each other module has its own -modfile.
func Respell(flags []toolchain.Flag, from, module string) []toolchain.Flag {
	flags = slices.Clone(flags)
	for i, flag := range flags {
		names := flag.Name == "pgo" && flag.Value != "auto" && flag.Value != "off" || flag.Name == "modfile" && workspace.Within(module, from)
		if names && flag.Value != "" && !filepath.IsAbs(flag.Value) {
			flags[i].Value = Dotted(module, Absolute(from, flag.Value))
		}
	}
	return flags
}

// LinkerVariables lists the names, without their packages, that -X may set.
func (o *Options) LinkerVariables(dir string) []string {
	var names []string
	words := ToolWords(dir, o.LDFlags)
	for i := 1; i < len(words); i++ {
		if strings.TrimLeft(words[i-1], "-") == "X" {
			symbol, _, _ := strings.Cut(words[i], "=")
			names = append(names, strings.TrimPrefix(filepath.Ext(symbol), "."))
		}
	}
	return names
}

// SearchPaths returns the folders in which flags look for headers, and the
// libraries and other files that they name.
func SearchPaths(dir string, flags []string) (headers, named []string) {
	headers = []string{dir}
	var libraries, folders []string
	for i, flag := range flags {
		value := func(prefix string) (string, bool) {
			rest, ok := strings.CutPrefix(flag, prefix)
			if ok && rest == "" && i+1 < len(flags) {
				rest = flags[i+1]
			}
			return rest, ok
		}
		for _, prefix := range []string{"-I", "-isystem", "-iquote", "-idirafter"} {
			if path, ok := value(prefix); ok {
				headers = append(headers, Absolute(dir, path))
			}
		}
		if path, ok := value("-L"); ok {
			folders = append(folders, Absolute(dir, path))
		} else if name, ok := value("-l"); ok {
			libraries = append(libraries, name)
		} else if !strings.HasPrefix(flag, "-") && filepath.Ext(flag) != "" {
			named = append(named, Absolute(dir, flag))
		}
	}
	for _, folder := range folders {
		for _, name := range libraries {
			for _, file := range []string{"lib" + name + ".a", "lib" + name + ".so", "lib" + name + ".dylib", strings.TrimPrefix(name, ":")} {
				named = append(named, filepath.Join(folder, file))
			}
		}
	}
	return headers, named
}
