// Package starter writes a workspace's first assay.toml. Only the migrations are
// set: the rest is comments, so that detection goes on following the project.
package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
)

// Vacant returns an error if root has an assay.toml, even a broken one.
func Vacant(root string) error {
	name := filepath.Join(root, config.Name)
	if _, err := os.Lstat(name); err == nil {
		return event.Errorf(event.UsageInvalid, "%s already exists", name).WithHelp("edit it, or move it away and run `assay init` again")
	}
	return nil
}

// Write creates the file in root, and never replaces one. It returns the
// migrations that the file sets, if any.
func Write(root string, projects []event.Project) (migrations string, err error) {
	db := findDatabase(os.DirFS(root), projects)
	name := filepath.Join(root, config.Name)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		_, err = file.WriteString(draft(projects, db))
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(name) // Half a file would stop the next try. The first error is the one to tell.
		}
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return "", event.Errorf(event.ReportUnwritable, "cannot write %s: %v", name, cause.Err).WithHelp("check that you can write to that folder")
	}
	return db.chosen(), err
}

func draft(projects []event.Project, db database) string {
	parts := []string{"# Settings for assay. All are optional.\n" + describe(projects), testSection, ruleSection}
	if len(db.schemas) > 0 {
		parts = append(parts, db.section())
	}
	if len(projects) == 0 {
		parts = append(parts, actionSection)
	}
	return strings.Join(parts, "\n")
}

const (
	testSection = `[test]
# A test sees a short, fixed environment. These add to it.
# env = { APP_MODE = "test" }
# pass_env = ["AWS_REGION"]
`
	ruleSection = `# A rule changes how some tests run. A failure's report names the one it needs.
# [[test.rule]]
# match = "./integration/..."
# network = true
# timeout = "5m"
`
	actionSection = `# Any command can be a cached step of "assay build".
# [action.app]
# run = ["cc", "-o", "build/app", "app.c"]
# outputs = ["build/app"]
`
)

func describe(projects []event.Project) string {
	const shown = 8
	if len(projects) == 0 {
		return "# No project was detected.\n"
	}
	text := "# Tools are detected on each run, as \"assay detect\" shows. So far:\n"
	for _, p := range projects[:min(len(projects), shown)] {
		dir := path.Clean(p.Dir)
		if !plain(dir) {
			dir = strconv.Quote(dir)
		}
		text += fmt.Sprintf("#   %s/: %s\n", dir, strings.Join(slices.Compact(p.Names()), ", "))
	}
	if len(projects) > shown {
		text += fmt.Sprintf("#   and %d more\n", len(projects)-shown)
	}
	return text
}

// plain reports whether a path can stand in a comment, and %q spells it as TOML does.
func plain(path string) bool {
	return !strings.ContainsFunc(path, func(r rune) bool { return r == '\uFFFD' || !strconv.IsPrint(r) })
}
