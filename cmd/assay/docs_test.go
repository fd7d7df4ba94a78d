package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func readAll(t *testing.T, patterns ...string) string {
	t.Helper()
	var all strings.Builder
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			all.Write(text)
		}
	}
	return all.String()
}

func TestEveryCommandFlagSettingAndCodeIsInTheManual(t *testing.T) {
	manual := readAll(t, "../../docs/*.md")
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.Hidden && !strings.Contains(manual, cmd.CommandPath()) {
			t.Errorf("%s is missing", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !regexp.MustCompile(`[\s\x60]--?` + flag.Name + `[\s\x60=\[]`).MatchString(manual) {
				t.Errorf("--%s is missing", flag.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newApp(io.Discard, io.Discard).root())

	settings := regexp.MustCompile(`"(\w+)": +(?:into|optional)\(`).FindAllStringSubmatch(readAll(t, "../../internal/config/*.go"), -1)
	if len(settings) == 0 {
		t.Error("no setting was found")
	}
	for _, setting := range settings {
		if !strings.Contains(manual, "`"+setting[1]+"`") && !strings.Contains(manual, "\n"+setting[1]+" = ") {
			t.Errorf("the setting %s is missing", setting[1])
		}
	}

	codes := regexp.MustCompile(`Code += "(.+)"`).FindAllStringSubmatch(readAll(t, "../../internal/event/*.go", "../../executor/postgres/internal/problem/*.go"), -1)
	if len(codes) == 0 {
		t.Error("no code was found")
	}
	for _, code := range codes {
		if !strings.Contains(readAll(t, "../../docs/errors.md"), "`"+code[1]+"`") {
			t.Errorf("%s is missing", code[1])
		}
	}
}
