package starter

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
)

func TestWorkflow(t *testing.T) {
	for name, c := range map[string]struct {
		manifest, files, below, version string
		projects                        []event.Project
		settings                        config.Config
		has, lacks                      []string
	}{
		"Go": {
			files: "main.go", version: "v1.2.3", projects: []event.Project{{Dir: "."}},
			has: []string{`go-version-file: "go.mod"`, "assay@v1.2.3"}, lacks: []string{"PostgreSQL", "setup-node", "setup-python"},
		},
		"a driver": {
			manifest: "github.com/lib/pq", files: "go.work", version: "v0.0.0-20260101000000-0123456789ab+dirty", projects: []event.Project{{Dir: "."}},
			has: []string{"Install PostgreSQL", `go-version-file: "go.work"`, "assay@main"},
		},
		"below the top": {
			files: ".git/HEAD,my: \"app\" #1/pnpm-lock.yaml,my: \"app\" #1/web/package.json,my: \"app\" #1/é/requirements.txt", below: `my: "app" #1`,
			projects: []event.Project{{Dir: "."}, {Dir: "web"}, {Dir: "é"}},
			settings: config.Config{Postgres: config.Postgres{Line: 1}, Services: map[string]config.Service{"redis": {Run: []string{"redis-server\n"}}}},
			has:      []string{"go-version: stable", "pnpm install", `working-directory: "my: \"app\" #1/é"`, "Install PostgreSQL", "[service.redis]"},
			lacks:    []string{"run: npm install\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := project(t, c.manifest, c.files)
			if err := WriteWorkflow(filepath.Join(top, c.below), c.projects, c.settings, c.version); err != nil {
				t.Fatal(err)
			}
			path := filepath.Join(top, ".github", "workflows", "assay.yml")
			text, err := os.ReadFile(path)
			for _, want := range c.has {
				if !strings.Contains(string(text), want) {
					t.Errorf("it lacks %q: %v", want, err)
				}
			}
			for _, unwanted := range c.lacks {
				if strings.Contains(string(text), unwanted) {
					t.Errorf("it has %q", unwanted)
				}
			}
			if _, err := exec.LookPath("actionlint"); err != nil && os.Getenv("CI") != "true" {
				t.Skip(err)
			}
			if out, err := exec.Command("actionlint", path).CombinedOutput(); err != nil {
				t.Errorf("actionlint: %v\n%s", err, out)
			}
		})
	}
}
