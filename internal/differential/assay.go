package differential

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// status is a test's verdict, in assay's words. It is empty when there is none.
type status string

const (
	passed  status = "passed"
	failed  status = "failed"
	skipped status = "skipped"
	notRun  status = "not_run"
)

func (s status) green() bool { return s == passed || s == skipped }

// testID is a package's folder, a colon and a test's name: ./cart:TestTotal.
type testID string

func (id testID) dir() string  { return string(id[:max(strings.LastIndexByte(string(id), ':'), 0)]) }
func (id testID) name() string { return strings.TrimPrefix(string(id), id.dir()+":") }

// claim is what assay says of one test.
type claim struct {
	ID     testID `json:"id"`
	Status status `json:"status"`
	Cached bool   `json:"cached"`
	Reason string `json:"reason"`
	// unlisted marks a claim that --affected made by leaving the test out.
	unlisted bool
}

// answer is what assay says of a run. It is declared here, from the documented
// envelope, so that the harness reads what a user's script would.
type answer struct {
	Data struct {
		Sandbox string  `json:"sandbox"`
		Tests   []claim `json:"tests"`
	} `json:"data"`
	Diagnostics []struct {
		Code     string `json:"code"`
		Severity string `json:"severity"`
		Message  string `json:"message"`
	} `json:"diagnostics"`

	args     []string
	exitCode int
	// fault is set when assay gave no verdict at all.
	fault string
	raw   []byte
}

// broken reports whether assay found that something does not compile, link or
// pass vet.
func (a answer) broken() bool {
	for _, d := range a.Diagnostics {
		if d.Severity == "error" && strings.HasPrefix(d.Code, "build.") {
			return true
		}
	}
	return false
}

// mentions reports whether a diagnostic or a test's failure has a code.
func (a answer) mentions(code string) bool { return bytes.Contains(a.raw, []byte(`"`+code+`"`)) }

// ask runs `assay test`.
func (w *workspace) ask(ctx context.Context, assay string, args ...string) (answer, error) {
	var stdout bytes.Buffer
	args = slices.Concat([]string{"--json"}, w.flags, w.assayFlags, args)
	end, err := w.run(ctx, &stdout, append([]string{assay, "test"}, args...)...)
	if err != nil {
		return answer{}, err
	}
	a := answer{args: args, exitCode: end.code, raw: stdout.Bytes()}
	if err := json.Unmarshal(a.raw, &a); err != nil {
		a.fault = fmt.Sprintf("assay exited with %d and no envelope (%v): %s", end.code, err, end.stderr)
	} else if end.code != 0 && end.code != 1 {
		a.fault = fmt.Sprintf("assay exited with %d: %v %s", end.code, a.Diagnostics, end.stderr)
	}
	return a, nil
}
