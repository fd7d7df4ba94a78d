package golang

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// pollInterval is how soon a finished binary is noticed while others build.
const pollInterval = 10 * time.Millisecond

// Binary is the outcome of compiling and vetting a package.
type Binary struct {
	// Path is empty if the package is broken, or was only checked.
	Path   string
	Probed bool
	// Errors says why it is broken.
	Errors []event.Diagnostic
	// Settled says that the source was as planned throughout the build.
	Settled bool
	// Profile is the coverage profile of a package that has no test files.
	Profile []byte

	// probeFailure says why the build with probes failed, if this one took its place.
	probeFailure string
}

// Builder compiles and vets packages of one plan. It is safe for concurrent use.
type Builder struct {
	// Scratch is a folder that outlives the binaries' use.
	Scratch string
	// Planned is when the plan was finished.
	Planned time.Time
	// SkipVet lets Build hand over binaries that have not been vetted.
	SkipVet bool
}

// Build makes each package's test binary, with probes if asked and able, and
// hands it over as soon as it is there. A binary that exists has passed vet. An
// error says that the go command could not be run, or that ctx ended.
func (b Builder) Build(ctx context.Context, packages []*Package, probed bool, done func(*Package, Binary)) error {
	for _, batch := range batches(packages, probed, (*Package).BinaryName) {
		build := b.build
		if !b.SkipVet && !batch[0].env.release().vetSeesOverlay() {
			build = b.buildThenVet
		}
		if err := build(ctx, batch, probed && batch[0].CanProbe(), done); err != nil {
			return err
		}
	}
	return nil
}

func (b Builder) build(ctx context.Context, batch []*Package, probed bool, done func(*Package, Binary)) error {
	left, problems, err := b.link(ctx, batch, probed, done)
	if err != nil || len(left) == 0 {
		return err
	}
	if !probed {
		for _, p := range left {
			done(p, Binary{Errors: problems})
		}
		return nil
	}
	// Errors are reported for the source as the user wrote it.
	return b.build(ctx, left, false, func(p *Package, binary Binary) {
		binary.probeFailure = "the build with assay's probes failed: " + p.cause(problems)
		done(p, binary)
	})
}

// cause words the first of a batch's problems that lies in what the package links.
func (p *Package) cause(problems []event.Diagnostic) string {
	d := problems[max(0, slices.IndexFunc(problems, func(d event.Diagnostic) bool {
		return slices.ContainsFunc(p.root.Linked, func(i int) bool {
			return path.Dir(d.File) == p.module.toolchain.name(p.module.listing.Units[i].Dir)
		})
	}))]
	message, _, _ := strings.Cut(d.Message, "\n")
	if d.File == "" {
		return message
	}
	return fmt.Sprintf("%s:%d: %s", d.File, d.Line, message)
}

// buildThenVet is build for a go command whose vet cannot be given the overlay.
func (b Builder) buildThenVet(ctx context.Context, batch []*Package, probed bool, done func(*Package, Binary)) error {
	var built []*Package
	start, binaries := b.settle(batch), map[*Package]Binary{}
	b.SkipVet = true
	err := b.build(ctx, batch, probed, func(p *Package, binary Binary) {
		if binary.Path == "" {
			done(p, binary)
		} else {
			built, binaries[p] = append(built, p), binary
		}
	})
	if err != nil || len(built) == 0 {
		return err
	}
	dir, flags, err := b.prepare(built, false)
	if err != nil {
		return err
	}
	good, findings, err := b.vet(ctx, dir, flags, built)
	if err != nil {
		return err
	}
	settled := batch[0].module.verifier(start)
	for _, p := range built {
		binary := binaries[p]
		if binary.Settled = settled(p); !slices.Contains(good, p) {
			binary = Binary{Errors: findings}
		}
		done(p, binary)
	}
	return nil
}

// BinaryName follows the go command, which leaves out a major version.
func (p *Package) BinaryName() string {
	parent, name := path.Split(p.Path)
	if major, ok := strings.CutPrefix(name, "v"); ok && parent != "" && major != "" && major != "1" && major[0] != '0' && strings.Trim(major, "0123456789") == "" {
		name = path.Base(parent)
	}
	return name + ".test"
}

// batches groups packages so that each group has one module and no name twice.
// If probes are wanted, all of a group can have them or none.
func batches(packages []*Package, probed bool, name func(*Package) string) [][]*Package {
	type place struct {
		module *goModule
		name   string
		round  int
		probed bool
	}
	var groups [][]*Package
	rounds, index := map[place]int{}, map[place]int{}
	for _, p := range packages {
		named := place{module: p.module, name: name(p)}
		key := place{module: p.module, round: rounds[named], probed: probed && p.CanProbe()}
		rounds[named]++
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], p)
	}
	return groups
}

// link returns the packages that gave no binary, and the go command's reasons.
func (b Builder) link(ctx context.Context, batch []*Package, probed bool, done func(*Package, Binary)) ([]*Package, []event.Diagnostic, error) {
	m := batch[0].module
	dir, flags, err := b.prepare(batch, probed)
	if dir == "" {
		return nil, nil, err
	} else if err != nil {
		return batch, []event.Diagnostic{event.Errorf(event.BuildFailed, "%v", err)}, nil
	}
	out := filepath.Join(dir, "bin")
	args := slices.Concat([]string{"test", "-c", "-o", out + "/"}, flags, m.coverArgs())
	if vet, ok := m.options.values["vet"]; b.SkipVet {
		args = append(args, "-vet=off")
	} else if ok {
		args = append(args, "-vet="+vet)
	}
	start := b.settle(batch)
	var problems string
	ended := make(chan error, 1)
	go func() {
		_, text, err := capture(b.command(ctx, m, dir, args, batch))
		problems = text
		ended <- err
	}()

	// The go command renames each binary into place once it is linked and vetted.
	left := slices.Clone(batch)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for running := true; running; {
		select {
		case <-ticker.C:
		case err = <-ended:
			running = false
		}
		entries, _ := os.ReadDir(out) // It is made with the first binary.
		var ready []*Package
		left = slices.DeleteFunc(left, func(p *Package) bool {
			_, there := slices.BinarySearchFunc(entries, p.BinaryName(), func(e os.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
			if there {
				ready = append(ready, p)
			}
			return there
		})
		settled := m.verifier(start)
		for _, p := range ready {
			done(p, Binary{Path: filepath.Join(out, p.BinaryName()), Probed: probed, Settled: settled(p)})
		}
	}
	if len(left) == 0 {
		return nil, nil, nil
	}
	found, err := m.problems(ctx, problems, event.BuildFailed, err)
	return left, found, err
}

// problems reads the errors of a go command that should have succeeded.
func (m *goModule) problems(ctx context.Context, text string, code event.Code, err error) ([]event.Diagnostic, error) {
	found := m.toolchain.diagnostics(m.env.dir, text, code)
	if len(found) == 0 || ctx.Err() != nil {
		return nil, m.toolchain.failure(ctx, m.env.dir, "", err)
	}
	return found, nil
}

// prepare makes a folder for one go command, and returns the flags that every
// build shares. An error with a folder says that the source cannot be read.
func (b Builder) prepare(batch []*Package, probed bool) (dir string, flags []string, err error) {
	m := batch[0].module
	if dir, err = os.MkdirTemp(b.Scratch, "build"); err != nil {
		return "", nil, err
	}
	overlay, err := m.writeOverlay(dir, batch, probed)
	flags = append(slices.Clone(m.options.buildArgs), overlay)
	if m.options.Jobs > 0 {
		flags = append(flags, "-p="+strconv.Itoa(m.options.Jobs))
	}
	// Like `go test`, leave out debugging information. Flags without a pattern
	// would hold only for the packages in this batch.
	own := m.listing.Units[batch[0].root.Base].Module + "/...="
	flags = append(flags, "-gcflags="+own+"-dwarf=false", "-ldflags=-s -w")
	for _, value := range m.options.gcflags {
		// The go command's cache knows the flags, but not the files that they name.
		files := m.toolchain.digestFiles(namedFiles(m.env.dir, toolWords(m.env.dir, []string{value})))
		if isBare(value) {
			value = own + value
		}
		// A value with no = is the go command's to refuse.
		if files != "" && strings.Contains(value, "=") {
			value += " -env=ASSAY_FLAG_FILES=" + files
		}
		flags = append(flags, "-gcflags="+value)
	}
	for _, value := range m.options.asmflags {
		if isBare(value) {
			value = own + value
		}
		flags = append(flags, "-asmflags="+value)
	}
	for _, value := range m.options.ldflags {
		if isBare(value) {
			value = "-s -w " + value
		}
		flags = append(flags, "-ldflags="+value)
	}
	return dir, flags, err
}

// isBare reports whether the value of -gcflags or its kin names no packages.
func isBare(value string) bool {
	value = strings.TrimSpace(value)
	return value == "" || value[0] == '-'
}

func (b Builder) command(ctx context.Context, m *goModule, dir string, args []string, batch []*Package) *exec.Cmd {
	args = slices.Clone(args)
	for _, p := range batch {
		args = append(args, dotted(m.env.dir, p.Dir))
	}
	cmd := m.env.command(ctx, args...)
	// Its work folder goes with the scratch folder, even if it is killed.
	cmd.Env = append(cmd.Env, "GOTMPDIR="+dir, "TMPDIR="+dir)
	return cmd
}

// SelfContained reports whether the snapshot and Inputs settle the test binary.
// One with C code also takes in the system's libraries.
func (p *Package) SelfContained() bool { return p.root.Cgo == nil }
