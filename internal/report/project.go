package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// Checked prints the findings, and sums them up.
func (t *Text) Checked(c event.Checked, diagnostics []event.Diagnostic) {
	t.print(func(p *page) {
		counts := map[event.Severity]int{}
		for _, d := range diagnostics {
			p.diagnostic(d)
			counts[d.Severity]++
		}
		verdict := p.paint(green, "PASS")
		if counts[event.Error] > 0 {
			verdict = p.paint(boldRed, "FAIL")
		}
		if len(diagnostics) > 0 {
			p.gap()
		}
		cached := ""
		if len(c.Actions) > 0 && !slices.ContainsFunc(c.Actions, func(a event.Action) bool { return !a.Cached }) {
			cached = "cached"
		}
		p.line(verdict, "  ", Plural(counts[event.Error], "error"), ", ", Plural(counts[event.Warning], "warning"), "  ",
			p.paint(dim, joinSet(strings.Join(c.Tools, ", "), cached)))
	})
}

// Built prints a build's actions and artifacts, whose paths are localized.
func (t *Text) Built(b event.Built) {
	const most = 20
	t.print(func(p *page) {
		for _, a := range b.Actions {
			p.action(a)
		}
		if len(b.Artifacts) > 0 {
			p.gap()
			p.line(p.paint(dim, Plural(len(b.Artifacts), "artifact")+":"))
		}
		for _, path := range b.Artifacts[:min(len(b.Artifacts), most)] {
			p.line("  ", printable.Line(path))
		}
		if more := len(b.Artifacts) - most; more > 0 {
			p.line("  ", p.paint(dim, fmt.Sprintf("and %d more: --json lists them all", more)))
		}
	})
}

func (p *page) action(a event.Action) {
	status, note, where := event.Passed, joinSet(millis(a.DurationMS), a.Reason), ""
	switch {
	case a.Failed:
		status = event.Failed
	case a.Restored:
		note = "restored from the cache"
	case a.Cached:
		note = "cached"
	}
	if a.Where != "local" {
		where = a.Where
	}
	p.line(p.badge(status), " ", printable.Line(a.Name), "  ", p.paint(dim, printable.Line(joinSet(note, where))))
	p.quoted(printable.Lines(a.Output))
}

// Detected prints each project's tools, whose paths are localized.
func (t *Text) Detected(d event.Detected) {
	var rows [][]string
	for _, project := range d.Projects {
		head := []string{project.Dir, project.Ecosystem}
		add := func(role string, tool *event.Tool) {
			if tool != nil {
				rows, head = append(rows, append(head, role, tool.Cmd, tool.Config)), []string{"", ""}
			}
		}
		add("test", project.TestRunner)
		add("build", project.BuildTool)
		for _, tool := range project.CheckTools {
			add("check", &tool)
		}
	}
	t.Table(rows)
}

// LocalizeDetected spells every path from the user's folder.
func (o Options) LocalizeDetected(d event.Detected) event.Detected {
	d.Toolset, d.Projects = o.localizeToolset(d.Toolset), slices.Clone(d.Projects)
	for i, project := range d.Projects {
		d.Projects[i].Dir, d.Projects[i].Toolset = o.path(project.Dir), o.localizeToolset(project.Toolset)
	}
	return d
}

func (o Options) localizeToolset(set event.Toolset) event.Toolset {
	localize := func(tool *event.Tool) *event.Tool {
		if tool == nil {
			return nil
		}
		return &event.Tool{Name: tool.Name, Cmd: tool.Cmd, Config: o.path(tool.Config)}
	}
	set.TestRunner, set.BuildTool, set.CheckTool = localize(set.TestRunner), localize(set.BuildTool), localize(set.CheckTool)
	set.DetectedFrom, set.CheckTools = o.LocalizePaths(set.DetectedFrom), slices.Clone(set.CheckTools)
	for i := range set.CheckTools {
		set.CheckTools[i] = *localize(&set.CheckTools[i])
	}
	return set
}
