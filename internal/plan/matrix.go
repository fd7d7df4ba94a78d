package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/discover"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/trace"
)

// variants returns every combination of every suite's matrix.
func (p *Plan) variants() (all []config.Variant) {
	for _, rule := range p.planner.Runner.Config.Test.Rules {
		if rule.Suite != nil {
			all = append(all, rule.Suite.Matrix...)
		}
	}
	return all
}

// cutVariant takes the label of a combination off the end of a target.
func (p *Plan) cutVariant(text string) (target, label string) {
	for _, v := range p.variants() {
		if target, ok := strings.CutSuffix(text, v.Label); ok {
			return target, v.Label
		}
	}
	return text, ""
}

// wantsVariant reports whether some target takes a test under a combination.
func (p *Plan) wantsVariant(info *toolchain.Info, test selection.Test, v config.Variant) bool {
	return v.Label == "" || slices.ContainsFunc(p.selector.Targets, func(t toolchain.Target) bool {
		return (t.Variant == "" || t.Variant == v.Label) && p.selector.Takes(t, info, test)
	})
}

// findUnderToolchains finds the compiled groups again for each toolchain that a matrix names.
func (p *Plan) findUnderToolchains(ctx context.Context, query discover.Query) error {
	p.otherToolchains = map[string][]toolchain.Group{}
	for i, rule := range p.selector.Rules {
		if rule.Suite == nil || !slices.ContainsFunc(rule.Suite.Matrix, func(v config.Variant) bool { return toolchainOf(v) != "" }) || !p.selectsUnder(i) {
			continue
		}
		for _, v := range rule.Suite.Matrix {
			if name := toolchainOf(v); p.otherToolchains[name] == nil {
				query.Request.Toolchain, query.OnlyCompiled = name, true
				found, err := p.planner.Toolchains.Find(ctx, p.planner.Runner, query)
				if err != nil {
					return err
				}
				p.otherToolchains[name], p.Notices = found.Groups, append(p.Notices, found.Notices...)
			}
		}
	}
	return nil
}

// selectsUnder reports whether a rule may apply to some selected test. A test that only another toolchain builds is not known yet.
func (p *Plan) selectsUnder(rule int) bool {
	match := p.selector.Matches[rule]
	return match != nil && slices.ContainsFunc(p.selector.Groups, func(g toolchain.Group) bool {
		info := g.Info()
		return match.Holds(info.Dir, info.Path) && (len(info.Tests) == 0 || len(p.selector.Choose(info)) > 0)
	})
}

func toolchainOf(v config.Variant) string { return v.Values[detect.ToolchainVariable] }

// poolFor returns the servers of a combination, with what a process that used them depends on.
func (p *Plan) poolFor(v config.Variant) (*servers.Pool, trace.Facts) {
	pool := p.Servers
	if programs := v.Values[config.ProgramsDimension]; programs != "" {
		pool = p.Servers.WithPrograms(programs)
	}
	facts := trace.Facts{}
	maps.Copy(facts, p.planner.Runner.Engine.Facts)
	maps.Copy(facts, pool.Facts)
	p.migration.AddTo(facts)
	return pool, facts
}
