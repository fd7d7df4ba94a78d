// Package starter writes a workspace's first assay.toml, and its workflow for CI. Only
// the database is set: the rest is comments, so that detection goes on following the project.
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

// Vacant returns an error if there is a file at path, even a broken link.
func Vacant(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return event.Errorf(event.UsageInvalid, "%s already exists", path).WithHelp("edit it, or move it away and run `assay init` again")
	}
	return nil
}

// Choices are what a new assay.toml sets.
type Choices struct {
	// Migrations is as the file has it.
	Migrations string `json:"migrations,omitempty"`
	Addresses
	// LeftOut says why the migrations that were found are only a comment.
	LeftOut string `json:"left_out,omitempty"`
}

// Write creates assay.toml in root, and never replaces one. It sets only migrations that
// apply accepts. Given none, apply says whether there is a PostgreSQL.
func Write(root string, projects []event.Project, apply func(migrations string) error) (Choices, error) {
	db := findDatabase(os.DirFS(root), projects)
	choices, err := db.choose(root, apply)
	if err != nil {
		return choices, err
	}
	return choices, create(filepath.Join(root, config.Name), draft(projects, db, choices))
}

func create(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		_, err = file.WriteString(text)
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(name) // Half a file would stop the next try. The first error is the one to tell.
		}
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return event.Errorf(event.ReportUnwritable, "cannot write %s: %v", name, cause.Err).WithHelp("check that you can write to that folder")
	}
	return err
}

func draft(projects []event.Project, db database, choices Choices) string {
	parts := []string{"# Settings for assay. All are optional.\n" + describe(projects), testSection(choices.Addresses), ruleSection}
	if len(db.schemas)+len(choices.Ports) > 0 {
		parts = append(parts, db.section(choices))
	}
	if len(projects) == 0 {
		parts = append(parts, actionSection)
	}
	return strings.Join(parts, "\n")
}

func testSection(addresses Addresses) string {
	var pairs []string
	for _, name := range addresses.Variables {
		pairs = append(pairs, name+` = "{database_url}"`)
	}
	env := ""
	for _, name := range addresses.Emptied {
		env += "# The code acts otherwise when " + name + " is set, as assay would set it.\n"
		pairs = append(pairs, name+` = ""`)
	}
	if pairs == nil {
		env, pairs = "# ", []string{`APP_MODE = "test"`}
	}
	env += "env = { " + strings.Join(pairs, ", ") + " }"
	return "[test]\n# A test sees a short, fixed environment. These add to it.\n" + env + "\n# pass_env = [\"AWS_REGION\"]\n"
}

const (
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
