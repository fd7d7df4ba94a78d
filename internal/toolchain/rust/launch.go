package rust

import (
	_ "embed"
	"encoding/json"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

//go:embed recorder.sh
var recorder []byte

const (
	// launchesFile is the recorder's, and baseFile has the variables that cargo started with.
	launchesFile = "launches"
	baseFile     = "base"
)

// The kinds of launch, as the recorder spells them.
const (
	harness = "harness"
	plain   = "plain"
	doc     = "doc"
)

// launch is how cargo starts one test binary, or rustdoc for one crate.
type launch struct {
	kind, dir, listing string
	args               []string
	// env holds the variables that cargo adds.
	env []toolchain.Variable
}

// recording is `cargo test` with the recorder in place of all that it would run.
func (c *cargo) recording() toolchain.Step {
	step := c.step(`chmod +x "$0/rustdoc" && env -0 >"$0/`+baseFile+`" && `, "--quiet",
		"--config", `target."cfg(all())".runner=["/bin/sh", "-c", '. "$ASSAY_RECORDER_FOLDER/rustdoc"', "test"]`, "--", "--list")
	step.Given, step.Wanted = map[string][]byte{"rustdoc": recorder}, append(step.Wanted, launchesFile, baseFile)
	step.Env = append(step.Env,
		toolchain.Variable{Name: "RUSTDOC", Value: toolchain.Folder + "/rustdoc"}, toolchain.Variable{Name: "ASSAY_RECORDER_FOLDER", Value: toolchain.Folder})
	return step
}

// notCargos are variables that the shell, rustup or the job server set on the way.
var notCargos = strings.Fields("_ PWD OLDPWD SHLVL PATH CARGO_MAKEFLAGS MAKEFLAGS MFLAGS RUST_RECURSION_COUNT")

func readLaunches(record, base string) (launches []launch, ok bool) {
	inherited := strings.Split(base, "\x00")
	lists := strings.Split(record, "\x00\x00")
	for ; len(lists) > 3; lists = lists[3:] {
		head := strings.Split(lists[0], "\x00")
		if len(head) != 3 {
			return nil, false
		}
		l := launch{kind: head[0], dir: head[1], listing: strings.TrimPrefix(head[2], "=")}
		for arg := range strings.SplitSeq(lists[1], "\x00") {
			l.args = append(l.args, strings.TrimPrefix(arg, "="))
		}
		for _, pair := range slices.Sorted(strings.SplitSeq(lists[2], "\x00")) {
			if name, value, _ := strings.Cut(pair, "="); !slices.Contains(inherited, pair) && !slices.Contains(notCargos, name) {
				l.env = append(l.env, toolchain.Variable{Name: name, Value: value})
			}
		}
		launches = append(launches, l)
	}
	return launches, len(lists) == 1 && lists[0] == ""
}

var (
	docName  = adapter.Pattern(`^(.+?) - .*\(line (\d+)\)`)
	totalled = adapter.Pattern(`^(\d+) tests?, (\d+) benchmarks?$`)
)

// readListing gives files as the compiler spells them. It reports whether the
// tests are as many as the listing itself says.
func readListing(listing string) (tests []toolchain.Test, ok bool) {
	total := 0
	for line := range strings.Lines(listing) {
		line = strings.TrimRight(line, "\r\n")
		var e struct {
			Event, Name string
			SourcePath  string `json:"source_path"`
			StartLine   int    `json:"start_line"`
			Total       int
		}
		// The harness does not escape a path's quotes, and then the counts disagree.
		_ = json.Unmarshal([]byte(line), &e)
		switch match := totalled().FindStringSubmatch(line); {
		case e.Event == "discovered":
			tests = append(tests, toolchain.Test{Name: e.Name, File: e.SourcePath, Line: e.StartLine})
		case e.Event == "completed":
			total, ok = total+e.Total, true
		case match != nil:
			total, ok = total+adapter.Number(match[1])+adapter.Number(match[2]), true
		case strings.HasSuffix(line, ": test") || strings.HasSuffix(line, ": benchmark"):
			name := line[:strings.LastIndex(line, ": ")]
			test := toolchain.Test{Name: name}
			if match := docName().FindStringSubmatch(name); match != nil {
				test.File, test.Line = match[1], adapter.Number(match[2])
			}
			tests = append(tests, test)
		}
	}
	return tests, ok && total == len(tests)
}
