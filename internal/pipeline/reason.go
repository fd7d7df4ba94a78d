package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

// reason says why a task cannot be answered from the cache.
func (p *plan) reason(t *task) string {
	if why := p.bypass(t); why != "" {
		return why
	}
	if slices.ContainsFunc(t.stored, func(r report) bool { return failing(r.verdict.Status) }) {
		return "it failed last time, and failures are never reused"
	} else if t.answer.Found {
		return "its last result could not be cached"
	}
	last, ran := p.lasts[t.tests[0].id]
	if changed := p.cache.ChangedSettings(last, t.action.Settings); ran && changed != nil {
		return some(changed) + " changed"
	}
	if trace, ok := p.cache.Trace(t.answer); ok {
		if why := t.changes(trace); why != "" {
			return why
		}
	}
	if ran && last.Result.Report != nil {
		return "its last result was not stored"
	}
	return "it has no result yet"
}

// changes words the most telling differences between a trace and the present.
func (t *task) changes(trace actions.Trace) string {
	if why := changedCode(t.group.code, trace); why != "" {
		return why
	}
	return t.state.changedPath(trace)
}

// changedPath words the first of a trace's paths that differs now, or is "".
func (s state) changedPath(trace actions.Trace) string {
	for _, input := range trace.Paths {
		if now := s.Path(input.Name); now != input.Digest {
			return s.env.secrets.Redact(describePath(input.Name, input.Digest, now))
		}
	}
	return ""
}

// changedCode names the most telling code in a trace that a package differs in.
func changedCode(pkg code, trace actions.Trace) string {
	var names []string
	best := 0
	for _, input := range trace.Code {
		if trace.Snapshot == pkg.Snapshot() || pkg.Code(input.Name) == input.Digest {
			continue
		}
		text, weight := pkg.Describe(input.Name)
		if names == nil || weight < best {
			names, best = nil, weight
		}
		if weight == best && !slices.Contains(names, text) {
			names = append(names, text)
		}
	}
	return changed(some(names))
}

// describeInputs lists what a stored result depends on.
func (t *task) describeInputs(trace actions.Trace) []string {
	var functions, others, inputs []string
	for _, input := range trace.Code {
		if text, _ := t.group.Describe(input.Name); golang.IsFunction(input.Name) && input.Digest != [32]byte{} {
			functions = append(functions, text)
		} else if strings.HasPrefix(text, "package ") {
			inputs = append(inputs, "all of "+text)
		} else if input.Digest != [32]byte{} {
			others = append(others, text)
		}
	}
	slices.Sort(functions)
	for _, name := range slices.Compact(functions) {
		inputs = append(inputs, "function "+name)
	}
	if t.group.pkg != nil {
		inputs = append(inputs, fmt.Sprintf("%d declarations and start-up steps that those use", len(others)))
	}
	for _, input := range trace.Paths {
		inputs = append(inputs, t.env.secrets.Redact(describeUse(input)))
	}
	return inputs
}

func describeUse(input actions.Input) string {
	switch first, rest, _ := strings.Cut(input.Name, " "); {
	case input.Name == checkoutName:
		return "the checkout's path"
	case input.Name == dataName:
		return "every file of the workspace but Go source"
	case input.Name == treeName:
		return "every file of the workspace"
	case input.Name == gitName:
		return "the git repository's references, index and settings"
	case input.Name == databaseName:
		return "the migrations and the database server"
	case input.Name == platformName, input.Name == workerDatabaseName:
		return "the remote " + input.Name
	case strings.HasPrefix(input.Name, servicePrefix):
		return "the command of service " + rest
	case strings.HasPrefix(input.Name, variablePrefix):
		return "the variable " + rest
	case strings.HasPrefix(input.Name, expiryPrefix):
		return "its age (max_age)"
	case input.Digest == [32]byte{}:
		return "the absence of " + rest
	default:
		return "the " + first + " of " + rest
	}
}
