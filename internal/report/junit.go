package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

type junitCounts struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Class string `xml:"classname,attr"`
	Name  string `xml:"name,attr"`
	File  string `xml:"file,attr,omitempty"`
	Line  int    `xml:"line,attr,omitempty"`
	Time  string `xml:"time,attr"`
	// Properties is a pointer, as encoding/xml would write an empty list's element.
	Properties *[]junitProperty `xml:"properties>property"`
	Skipped    *junitProblem    `xml:"skipped"`
	Failure    *junitProblem    `xml:"failure"`
	Error      *junitProblem    `xml:"error"`
	// Flaky is Maven Surefire's element for an attempt that a retry made good.
	Flaky  *junitProblem `xml:"flakyFailure"`
	Output string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes s as JUnit XML, which is valid whatever bytes the tests
// printed. A package is a suite, and each test and subtest a case. A test that
// was not run counts as skipped. Error diagnostics, such as a failed build, are
// errors in a suite named assay.
func WriteJUnit(w io.Writer, s event.Summary) error {
	tests := make([]*event.Test, len(s.Tests))
	for i := range tests {
		tests[i] = &s.Tests[i]
	}
	slices.SortFunc(tests, func(a, b *event.Test) int {
		return cmp.Or(strings.Compare(packageOf(a), packageOf(b)), strings.Compare(a.ID, b.ID))
	})
	report := junitReport{Name: "assay"}
	addSuite := func(name string, cases []junitCase, ms int64) {
		suite := junitSuite{Name: name, Cases: cases, Properties: []junitProperty{{"seed", strconv.FormatInt(s.Seed, 10)}}}
		suite.Time = seconds(ms)
		suite.count(cases)
		report.count(cases)
		report.Suites = append(report.Suites, suite)
	}
	var totalMS int64
	for _, pkg := range group(tests, packageOf) {
		var cases []junitCase
		var ms int64
		for _, test := range pkg {
			ms += test.DurationMS
			walk(&test.Verdict, func(v *event.Verdict) { cases = append(cases, caseOf(test, v)) })
		}
		addSuite(cases[0].Class, cases, ms)
		totalMS += ms
	}
	if cases := errorCases(s.Diagnostics); len(cases) > 0 {
		addSuite("assay", cases, 0)
	}
	if report.Suites == nil {
		// Jenkins refuses a report without a single case.
		addSuite("assay", []junitCase{{Class: "assay", Name: "no tests", Time: seconds(0), Skipped: &junitProblem{Message: "the selection is empty"}}}, 0)
	}
	report.Time = seconds(totalMS)

	body, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, respellBracket(string(body), "&#91;"))
	}
	if err != nil {
		return fmt.Errorf("write the JUnit report: %w", err)
	}
	return nil
}

func (c *junitCounts) count(cases []junitCase) {
	for i := range cases {
		c.Tests++
		switch {
		case cases[i].Failure != nil:
			c.Failures++
		case cases[i].Error != nil:
			c.Errors++
		case cases[i].Skipped != nil:
			c.Skipped++
		}
	}
}

func caseOf(test *event.Test, v *event.Verdict) junitCase {
	c := junitCase{
		Class: printable.Line(packageOf(test)), Name: printable.Line(v.Name + test.Variant),
		File: printable.Line(test.File), Line: test.Line, Time: seconds(v.DurationMS),
	}
	var properties []junitProperty
	for _, a := range v.Attributes {
		properties, c.Properties = append(properties, junitProperty{printable.Line(a.Key), printable.Line(a.Value)}), &properties
	}
	if v == &test.Verdict {
		c.Output = printable.Clean(test.Output)
	}
	switch v.Status {
	case event.Passed:
	case event.Failed:
		if c.Failure = problemOf(test, failureOf(*v)); test.Quarantined {
			c.Failure.Message = "quarantined: " + c.Failure.Message
			c.Skipped, c.Failure = c.Failure, nil
		}
	case event.Flaky:
		c.Flaky = problemOf(test, failureOf(*v))
	case event.Skipped:
		c.Skipped = &junitProblem{Message: printable.Clean(v.SkipReason)}
	default:
		c.Skipped = &junitProblem{Message: "not run: " + printable.Clean(notRunReason(test))}
	}
	return c
}

func problemOf(test *event.Test, f *event.Failure) *junitProblem {
	return &junitProblem{Message: printable.FirstLine(f.Message), Type: printable.Line(string(f.Code)), Text: describe(test, f, &budget{unlimited: true})}
}

// describe is a failure as plain text with no margin, for other formats to embed.
func describe(test *event.Test, f *event.Failure, b *budget) string {
	var p page
	p.details(test, f, b)
	p.hints(test.Hints)
	if f.Rerun != "" {
		p.line(indent, "rerun: ", printable.Line(f.Rerun))
	}
	return strings.Join(dedent(printable.TrimBlank(strings.Split(p.String(), "\n"))), "\n")
}

func errorCases(diagnostics []event.Diagnostic) []junitCase {
	var cases []junitCase
	for _, d := range event.Errors(diagnostics) {
		code := printable.Line(string(d.Code))
		cases = append(cases, junitCase{
			Class: "assay", Name: strings.TrimSpace(code + " " + printable.Line(position(d.File, d.Line, d.Column))),
			File: printable.Line(d.File), Line: d.Line, Time: seconds(0),
			Error: &junitProblem{Message: printable.FirstLine(d.Message), Type: code, Text: withHelp(d)},
		})
	}
	return cases
}

func withHelp(d event.Diagnostic) string {
	return strings.Join(append(printable.Lines(d.Message), printable.Lines(d.Help)...), "\n")
}

func seconds(ms int64) string { return strconv.FormatFloat(float64(ms)/1000, 'f', 3, 64) }
