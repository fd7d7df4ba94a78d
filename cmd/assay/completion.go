package main

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/projects"
	"github.com/assay-build/assay/internal/workspace"
)

// completionLimit is how long a shell may be kept waiting.
const completionLimit = 5 * time.Second

// normaliseTyped is normalise, but leaves alone the word that a shell wants completed.
func normaliseTyped(root *cobra.Command, args []string) (own, forTests []string) {
	if len(args) < 2 || args[0] != cobra.ShellCompRequestCmd && args[0] != cobra.ShellCompNoDescRequestCmd {
		return normalise(root, args)
	}
	last := len(args) - 1
	own, forTests = normalise(root, args[:last])
	return append(own, args[last]), forTests
}

// addCompletions gives the commands' arguments and flags their choices.
func (a *app) addCompletions(root *cobra.Command) {
	const noFiles = cobra.ShellCompDirectiveNoFileComp
	_ = root.MarkPersistentFlagDirname("directory") // The flag exists.
	flags := map[string]cobra.CompletionFunc{
		"name": a.completer(noFiles, testNames), "run": a.completer(noFiles, testNames), "skip": a.completer(noFiles, testNames),
		"suite": a.completer(noFiles, suiteNames), "tool": a.completer(noFiles, toolNames),
		"kind":    cobra.FixedCompletions([]string{"unit", "process", "http", "db"}, noFiles),
		"sandbox": cobra.FixedCompletions([]string{string(workspace.Auto), string(workspace.Strict), string(workspace.Off)}, noFiles),
	}
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch name := cmd.Name(); {
		case name == "completion":
			cmd.RunE = showHelp // Without a body, cobra lets an unknown shell pass.
		case takesTests(name):
			cmd.ValidArgsFunction = a.completer(cobra.ShellCompDirectiveDefault, testTargets)
		case name == "build":
			cmd.ValidArgsFunction = a.completer(noFiles, actionNames)
		}
		for name, complete := range flags {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails where the command has no such flag.
		}
	}
}

// choices lists what a word could be. Completion has nowhere to tell of an error, so
// there are then none.
type choices func(ctx context.Context, s *pipeline.Session, typed string) []string

func (a *app) completer(directive cobra.ShellCompDirective, list choices) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		_ = a.withSession(cmd, workspace.Auto, func(s *pipeline.Session) error {
			words = list(ctx, s, typed)
			return nil
		})
		// A tab or a line break would end the word in cobra's protocol.
		words = slices.DeleteFunc(words, func(word string) bool {
			return word == "" || !strings.HasPrefix(word, typed) || strings.ContainsFunc(word, unicode.IsControl)
		})
		slices.Sort(words)
		return slices.Compact(words), directive
	}
}

func testNames(ctx context.Context, s *pipeline.Session, _ string) (names []string) {
	entries, _, _ := s.List(ctx, pipeline.Request{})
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

// testTargets offers ids, and once something is typed also folders, files and Go's test names.
func testTargets(ctx context.Context, s *pipeline.Session, typed string) (targets []string) {
	entries, _, _ := s.List(ctx, pipeline.Request{})
	for _, entry := range entries {
		if targets = append(targets, entry.ID); typed == "" {
			continue
		}
		if entry.Tool == "go" {
			targets = append(targets, entry.Name)
		}
		if file, err := filepath.Rel(s.Workspace.Dir, filepath.Join(s.Workspace.Root, entry.File)); err == nil && entry.File != "" {
			targets = append(targets, file, filepath.Dir(file))
			if dir := filepath.Dir(file); dir != "." {
				targets = append(targets, "./"+dir)
			}
		}
	}
	return targets
}

func suiteNames(_ context.Context, s *pipeline.Session, _ string) (names []string) {
	c, _ := config.Load(s.Workspace.Root)
	for _, rule := range c.Test.Rules {
		if rule.Suite != nil {
			names = append(names, rule.Suite.Name)
		}
	}
	return names
}

func actionNames(_ context.Context, s *pipeline.Session, _ string) []string {
	c, _ := config.Load(s.Workspace.Root)
	return slices.Collect(maps.Keys(c.Actions))
}

func toolNames(_ context.Context, s *pipeline.Session, _ string) (names []string) {
	detected, _ := projects.Detect(s.Workspace, projects.Request{})
	for _, p := range detected.Projects {
		names = append(names, p.Names()...)
	}
	return names
}
