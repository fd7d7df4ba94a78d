package golang

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
)

// toolWords splits the values of -gcflags, -asmflags or -ldflags into all that
// could be a flag or a path. Each @file, which the C linker accepts, is followed by
// the words that it holds. dir is where the tool runs.
func toolWords(dir string, values []string) []string {
	var words []string
	var add func(text string)
	add = func(text string) {
		// A path can hold the characters that also separate words, so both readings count.
		whole := slices.Concat(splitQuoted(text), strings.Split(strings.ReplaceAll(text, "\r", ""), "\n"))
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
				held, _ := os.ReadFile(resolve(dir, file)) // One that is absent is the tool's to report.
				add(string(held))
			}
		}
	}
	for _, value := range values {
		add(value)
	}
	return words
}

// namedFiles lists every file that a tool's words may name. Most do not exist.
// The go command's own cache looks at none of them.
func namedFiles(dir string, words []string) []string {
	_, files := searchPaths(dir, words)
	for i, word := range words {
		if word != "" && word[0] != '-' {
			files = append(files, resolve(dir, strings.TrimPrefix(word, "@")))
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

// readFlagFiles lists the files that the flags may give to the compiler and the linker.
func (m *goModule) readFlagFiles() []string {
	files := namedFiles(m.env.dir, toolWords(m.env.dir, slices.Concat(m.options.gcflags, m.options.ldflags)))
	if profile := m.options.values["pgo"]; !m.options.findsProfiles() && profile != "off" {
		files = append(files, resolve(m.env.dir, profile))
	}
	return files
}

// findsProfiles reports whether a main package is built with the default.pgo in its folder.
func (o *Options) findsProfiles() bool {
	profile, given := o.values["pgo"]
	return !given || profile == "auto"
}

// profileName is the file that the go command looks for in a main package's folder.
const profileName = "default.pgo"

// digestFiles covers those of some files that exist, by base name. It is "" if none does.
func (t *Toolchain) digestFiles(paths []string) string {
	var parts []string
	for _, path := range paths {
		if digest, err := t.memo.File(path); err == nil {
			parts = append(parts, filepath.Base(path), string(digest[:]))
		}
	}
	if parts == nil {
		return ""
	}
	return cas.Join(parts...).String()
}

// respell makes the files that flags name from the user's folder hold in a module's,
// where the go command runs. Each other module has its own -modfile.
func respell(flags []Flag, from, module string) []Flag {
	flags = slices.Clone(flags)
	for i, flag := range flags {
		names := flag.Name == "pgo" && flag.Value != "auto" && flag.Value != "off" || flag.Name == "modfile" && within(module, from)
		if names && flag.Value != "" && !filepath.IsAbs(flag.Value) {
			flags[i].Value = dotted(module, resolve(from, flag.Value))
		}
	}
	return flags
}

// linkerVariables lists the names, without their packages, that -X may set.
func (m *goModule) linkerVariables() []string {
	var names []string
	words := toolWords(m.env.dir, m.options.ldflags)
	for i := 1; i < len(words); i++ {
		if strings.TrimLeft(words[i-1], "-") == "X" {
			symbol, _, _ := strings.Cut(words[i], "=")
			names = append(names, strings.TrimPrefix(filepath.Ext(symbol), "."))
		}
	}
	return names
}
