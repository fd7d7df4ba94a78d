package event

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Code is a stable name for a kind of problem. docs/errors.md lists them all.
type Code string

// Why a test failed.
const (
	AssertionFailed Code = "test.assertion_failed"
	Fault           Code = "test.fault"
	Timeout         Code = "test.timeout"
	Race            Code = "test.race"
	MigrationFailed Code = "postgres.migration_failed"
	ServiceFailed   Code = "service.failed"
	FakeExhausted   Code = "test.fake_exhausted"
	FakeUnused      Code = "test.fake_unused"
	ClockBackward   Code = "test.clock_backward"
	Focused         Code = "test.focused"
	NotStarted      Code = "test.not_started"
)

// Why a run failed, or what it has to tell.
const (
	NoTests          Code = "test.no_tests"
	BuildFailed      Code = "build.failed"
	VetFailed        Code = "build.vet_failed"
	ConfigInvalid    Code = "config.invalid"
	UsageInvalid     Code = "usage.invalid"
	NoModule         Code = "workspace.no_module"
	ToolchainBroken  Code = "toolchain.broken"
	ToolMissing      Code = "toolchain.missing"
	Finding          Code = "check.finding"
	NotChecked       Code = "check.not_covered"
	NotCollected     Code = "test.not_collected"
	LeftOut          Code = "test.left_out"
	HandedOver       Code = "test.handed_over"
	NoTool           Code = "toolchain.none"
	RanOutside       Code = "build.ran_outside"
	NotDeterministic Code = "build.not_deterministic"
	StrayOutput      Code = "build.stray_output"
	SuiteUnchecked   Code = "suite.not_checked"
	SuiteSkipped     Code = "suite.skipped"
	SuiteBroken      Code = "suite.command_failed"
	SuiteLeaked      Code = "suite.leaked"
	SuiteSlow        Code = "suite.over_budget"
	SandboxBroken    Code = "sandbox.broken"
	SandboxWeaker    Code = "sandbox.weaker"
	StoreUnavailable Code = "store.unavailable"
	StoreOverCap     Code = "store.over_cap"
	MachineLimit     Code = "machine.limit"
	LockHeld         Code = "lock.held"
	RemoteFailed     Code = "remote.failed"
	RemoteBusy       Code = "remote.busy"
	RanLocally       Code = "remote.ran_locally"
	NotCached        Code = "cache.not_stored"
	NoFunctionKeys   Code = "cache.no_function_keys"
	CommonCause      Code = "cache.common_cause"
	NeedsMachine     Code = "test.needs_machine"
	UnknownGo        Code = "toolchain.unknown_go"
	OutputTruncated  Code = "test.output_truncated"
	VariableWithheld Code = "test.variable_withheld"
	KnownFlake       Code = "test.known_flake"
	FailsTogether    Code = "test.fails_together"
	NotShuffled      Code = "test.not_shuffled"
	VerdictHidden    Code = "test.verdict_hidden"
	LeakedProcesses  Code = "test.leaked_processes"
	CostlySetUp      Code = "test.costly_setup"
	RuleUnused       Code = "config.rule_unused"
	AuditStale       Code = "audit.stale"
	AuditFlaky       Code = "audit.flaky"
	NoMergeBase      Code = "affected.no_merge_base"
	WatchBroken      Code = "watch.broken"
	WritesDiscarded  Code = "test.writes_discarded"
	ReportUnwritable Code = "report.unwritable"
	Interrupted      Code = "run.interrupted"
	Internal         Code = "internal.error"
)

// The codes of hints.
const (
	HintNetwork  Code = "hint.network"
	HintVariable Code = "hint.variable"
	HintWrite    Code = "hint.write"
	HintRename   Code = "hint.rename"
	HintHidden   Code = "hint.hidden_path"
	HintDatabase Code = "hint.database"
	HintFake     Code = "hint.fake"
	HintAlone    Code = "hint.runs_alone"
)

// Severity says whether a diagnostic fails the run.
type Severity string

// Only Error fails the run.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Diagnostic names a problem, its place and the next step. It is also the
// error that carries a stable code out of any layer.
type Diagnostic struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Column   int      `json:"column,omitempty"`
	Help     string   `json:"help,omitempty"`
	// Tool and Rule are set for a checker's finding.
	Tool string `json:"tool,omitempty"`
	Rule string `json:"rule,omitempty"`
	// Blocking says that a finding may have kept its checker from other files.
	Blocking bool `json:"-"`
}

// Errorf makes a diagnostic that fails the run.
func Errorf(code Code, format string, args ...any) Diagnostic {
	return Diagnostic{Code: code, Severity: Error, Message: fmt.Sprintf(format, args...)}
}

// Warnf makes a diagnostic that leaves the run's verdict alone.
func Warnf(code Code, format string, args ...any) Diagnostic {
	return Diagnostic{Code: code, Severity: Warning, Message: fmt.Sprintf(format, args...)}
}

// WithHelp adds the next step.
func (d Diagnostic) WithHelp(help string) Diagnostic {
	d.Help = help
	return d
}

// At places it in a file. Line 0 stands for the whole file.
func (d Diagnostic) At(file string, line int) Diagnostic {
	d.File, d.Line = file, line
	return d
}

// IsError reports whether it fails the run.
func (d Diagnostic) IsError() bool { return d.Severity == Error }

// Errors returns the diagnostics that fail the run.
func Errors(all []Diagnostic) []Diagnostic {
	return slices.DeleteFunc(slices.Clone(all), func(d Diagnostic) bool { return !d.IsError() })
}

func (d Diagnostic) Error() string { return d.Message }

// Diagnose gives any error the form that front ends report.
func Diagnose(err error) Diagnostic {
	if d, ok := errors.AsType[Diagnostic](err); ok {
		return d
	}
	if errors.Is(err, context.Canceled) {
		return Errorf(Interrupted, "interrupted: finished results are kept")
	}
	return Errorf(Internal, "%v", err)
}

// Some lists the first few of any number of things.
func Some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
