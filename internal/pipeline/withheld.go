package pipeline

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// scriptLimit bounds a file that is searched for the names of variables.
const scriptLimit = 1 << 20

// variableUse matches the ways in which a script asks for a variable. No system call shows that.
var variableUse = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:(?:environ|env)(?:\.get\(|\[|\.)|getenv\(|env::var(?:_os)?\(|\$\{?)\s*["']?([A-Z][A-Z0-9_]+)\b|["']([A-Z][A-Z0-9_]+)["'] (?:not )?in (?:os\.environ|process\.env)`)
})

// askedFor returns the variables that an execution may have looked for: those that
// its toolchain saw, and those named in the workspace's scripts that it ran.
func (r *run) askedFor(x *execution) []string {
	var scripts []string
	if unit := x.task.group.unit; unit != nil {
		scripts = append(scripts, unit.File)
		for _, test := range x.tests {
			scripts = append(scripts, r.path(test.File))
		}
	}
	for _, a := range x.outcome.Accesses {
		ran := a.Ops&sandbox.Exec != 0 || a.Ops&sandbox.Read != 0 && (filepath.Ext(a.Path) == ".sh" || len(scripts) > 0 && filepath.Ext(a.Path) == filepath.Ext(scripts[0]))
		if ran && under(r.Root, a.Path) && !isInstalled(a.Path) {
			scripts = append(scripts, a.Path)
		}
	}
	slices.Sort(scripts)
	names := slices.Clone(x.Variables)
	for _, path := range slices.Compact(scripts) {
		known, _ := r.scripts.LoadOrStore(path, sync.OnceValue(func() []string { return variablesIn(path) }))
		names = append(names, known.(func() []string)()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return isPrivate(name) || strings.ContainsAny(name, " {") })
}

func isInstalled(path string) bool {
	return strings.Contains(path, "/node_modules/") || strings.Contains(path, "/lib/python")
}

func variablesIn(path string) (names []string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > scriptLimit {
		return nil
	}
	text, _ := os.ReadFile(path) // Then it names none.
	for _, match := range variableUse().FindAllSubmatch(text, -1) {
		names = append(names, string(match[1])+string(match[2]))
	}
	return names
}

// noteWithheld remembers the variables that a test asked for in vain.
func (r *run) noteWithheld(t *task, i int, rep report) {
	if len(rep.variables) == 0 || t.tests[i].unselected {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range t.env.withheld(rep.variables) {
		// What the user gave a value, or a test's own database replaces, is no surprise.
		if !t.env.given[name] && (!t.database || !slices.Contains(databaseVariables, name)) {
			r.withheld[name] = append(r.withheld[name], t.tests[i].id)
		}
	}
}

var databaseVariables = strings.Fields("DATABASE_URL TEST_DATABASE_URL PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE PGSSLMODE")

// warnWithheld gives the run's one warning about them.
func (r *run) warnWithheld() {
	names := slices.Sorted(maps.Keys(r.withheld))
	if len(names) == 0 {
		return
	}
	ids := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(r.withheld))...))))
	d := event.Warnf(event.VariableWithheld, "%s asked for %s, which you have set and assay did not pass", some(ids), strings.Join(names, ", "))
	r.diagnose(d.WithHelp(fmt.Sprintf(`use --env %s, or add pass_env = ["%s"] under [test] in %s`, strings.Join(names, " --env "), strings.Join(names, `", "`), config.Name)))
}
