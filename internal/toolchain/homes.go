package toolchain

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// Passed returns those of some variables that the user has set.
func Passed(names ...string) []Variable {
	var variables []Variable
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			variables = append(variables, Variable{Name: name, Value: value})
		}
	}
	return variables
}

// Installation returns the folders that a program is installed in: the one above
// its bin, and that of each link on the way to it. None is the user's home.
func Installation(program string) []string {
	const longestChain = 40
	var dirs []string
	home, _ := os.UserHomeDir()
	path, err := exec.LookPath(program)
	for links := 0; err == nil && links < longestChain; links++ {
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
		top := dir
		if before, _, ok := strings.Cut(dir, "/node_modules/"); ok {
			top = before + "/node_modules"
		} else if filepath.Base(dir) == "bin" && filepath.Dir(dir) != home {
			top = filepath.Dir(dir)
		}
		if filepath.IsAbs(top) && top != home && top != "/" && !slices.Contains(dirs, top) {
			dirs = append(dirs, top)
		}
		if path, err = os.Readlink(path); !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
	}
	return dirs
}

// Missing is the error for a tool that a project uses and this machine lacks.
func Missing(tool string, project Project, help string) event.Diagnostic {
	return event.Errorf(event.ToolMissing, "%s is not installed for the project in %s", tool, project.Dir).WithHelp(help)
}

// Broken is the error for a step that gave no answer.
func Broken(code event.Code, step string, outcome Outcome) event.Diagnostic {
	const shown = 8 << 10
	text := string(outcome.Output)
	if outcome.Redact != nil {
		text = outcome.Redact(text)
	}
	text = strings.TrimSpace(text[max(len(text)-shown, 0):])
	return event.Errorf(code, "%s ended with status %d\n%s", step, outcome.ExitCode, text)
}
