package golang

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/cases"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/probe"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// group is a package as a toolchain.Group.
type group struct {
	info   toolchain.Info
	pkg    *listing.Package
	code   code
	inputs func() []actions.Input
	slots  func() probe.Slots
	inner  func() string
}

// newGroup completes info, which has what the module's groups share.
func newGroup(info toolchain.Info, c code) *group {
	p := c.Package
	info.ID, info.Path, info.Dir, info.Tests, info.HasSetUp, info.Errors = p.ID, p.Path, p.Dir, p.Tests, p.HasMain, p.Errors
	g := &group{info: info, pkg: p, code: c}
	g.inputs, g.slots = sync.OnceValue(g.readInputs), sync.OnceValue(func() probe.Slots { return probe.SlotsOf(p) })
	g.inner = sync.OnceValue(func() string { return innerPattern(p) })
	return g
}

func (g *group) Info() *toolchain.Info   { return &g.info }
func (g *group) Inputs() []actions.Input { return slices.Clip(g.inputs()) }
func (g *group) Code() toolchain.Code    { return &g.code }

// readInputs adds the flags that reach a process to what shapes its binary.
func (g *group) readInputs() []actions.Input {
	inputs, o := g.pkg.Inputs(), g.pkg.Options
	for _, arg := range o.RunArgs {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-test."), "=")
		inputs = append(inputs, actions.Input{Name: "the flag -" + name, Digest: cas.Join(arg)})
	}
	if o.Count > 1 {
		inputs = append(inputs, actions.Input{Name: "the flag -count", Digest: cas.Join(strconv.Itoa(o.Count))})
	}
	return inputs
}

func (g *group) Form(l toolchain.Launch) toolchain.Form {
	form := toolchain.Form{Name: g.info.ID + " " + strings.Join(l.Tests, " ")}
	if l.Piece != nil {
		form.Name += "/" + l.Piece.Only
	}
	if slices.ContainsFunc(l.Tests, g.info.Options.For(l).Narrows) {
		form.Inputs = func(*environ.Environment) ([]actions.Input, error) {
			return []actions.Input{{Name: "the choice of subtests", Digest: cas.Join(g.filterArgs(l)...)}}, nil
		}
	}
	return form
}

// filterArgs returns the arguments that make the binary run just the launch's tests.
func (g *group) filterArgs(l toolchain.Launch) []string {
	run, skip := g.info.Options.For(l).Patterns(l.Tests)
	args := []string{"-test.run=" + run}
	if skip != "" {
		args = append(args, "-test.skip="+skip)
	}
	// Of two such flags for testify, only the last would count.
	var methods []string
	for _, test := range l.Tests {
		for _, arg := range g.info.Options.Part(test).Args {
			if pattern, ok := strings.CutPrefix(arg, cases.MethodFlag); ok {
				methods = append(methods, pattern)
			} else {
				args = append(args, arg)
			}
		}
	}
	if methods != nil {
		args = append(args, cases.MethodFlag+strings.Join(methods, "|"))
	}
	return args
}

func (g *group) Debuggee(ctx context.Context, dir string, l toolchain.Launch) ([]string, error) {
	binary, err := building.ForDebugger(ctx, g.pkg, dir)
	return slices.Concat([]string{binary, "-test.v"}, g.selection(l), g.pkg.Options.RunArgs, l.Args), err
}

// code is a package as a toolchain.Code.
type code struct {
	*listing.Package
	types *building.TypeChecker
	links *listing.Links
	cases func() *cases.Folder
}

func (c *code) TypeChecks() bool               { return c.types.TypeChecks(c.Package) }
func (c *code) Footprint() toolchain.Footprint { return c.Package.Footprint(c.links) }

func (c *code) Cases(test string) []toolchain.Case { return c.cases().Of(test) }

// CanProbe is false for a test that is seen to measure allocations, which probes can change.
func (c *code) CanProbe(tests []string) bool {
	return c.Package.CanProbe() && !slices.ContainsFunc(tests, func(test string) bool { return c.Program().Foresee(test)&source.SeesAllocations != 0 })
}

func (c *code) Explain(inputs []actions.Input) (lines []string) {
	var functions []string
	others := 0
	for _, input := range inputs {
		text, _ := c.Describe(input.Name)
		switch exists := input.Digest != (cas.Digest{}); {
		case exists && source.IsFunction(input.Name):
			functions = append(functions, "function "+text)
		case strings.HasPrefix(text, "package "):
			lines = append(lines, "all of "+text)
		case exists:
			others++
		}
	}
	slices.Sort(functions)
	return append(append(lines, slices.Compact(functions)...), fmt.Sprintf("%d declarations and start-up steps that those use", others))
}
