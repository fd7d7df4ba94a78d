package direct

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
)

// coverMode follows the go command.
func (s *session) coverMode() string {
	if s.m.Options.Race {
		return "atomic"
	}
	return cmp.Or(s.m.Options.Values["covermode"], "set")
}

// counted writes a unit's files with the cover tool's counters, and returns the compiler's last arguments.
func (s *session) counted(r *mirror) []string {
	u := s.unit(r.unit)
	files := r.copy(u.GoFiles)
	inputs, outputs := []string(nil), []string{filepath.Join(r.dir(), "covervars.go")}
	for j, path := range files {
		if !strings.HasSuffix(path, "_test.go") {
			files[j] = strings.TrimSuffix(path, ".go") + ".cover.go"
			inputs, outputs = append(inputs, path), append(outputs, files[j])
		}
	}
	if inputs == nil {
		return files
	}
	// The fields are those of CoverPkgConfig in cmd/internal/cov/covcmd.
	settings := filepath.Join(r.top, "coveragecfg")
	config, err := json.Marshal(map[string]string{"PkgPath": u.Path, "PkgName": u.Name, "ModulePath": u.Module, "Granularity": "perblock", "OutConfig": settings})
	sum := sha256.Sum256([]byte(u.Path))
	args := []string{
		"-pkgcfg", r.write(".pkgcfg", config), "-mode", s.coverMode(), "-var", fmt.Sprintf("goCover_%x_", sum[:6]),
		"-outfilelist", r.write(".outfiles", []byte(strings.Join(outputs, "\n")+"\n")),
	}
	if r.err = cmp.Or(r.err, err); r.err == nil {
		_, r.err = s.run(u.ID(), "", nil, "cover", append(args, inputs...)...)
	}
	return append([]string{"-coveragecfg=" + settings, outputs[0]}, files...)
}
