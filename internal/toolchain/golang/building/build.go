// Package building compiles, vets and links Go tests through the go command. Probes
// are added by an overlay, so the user's files are never touched. It keeps each
// package's last binary, and can type-check an edit without the go command.
package building

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/sharing"
)

// pollInterval is how soon a finished binary is noticed while others build.
const pollInterval = 10 * time.Millisecond

// Binary is the outcome of compiling and vetting a package.
type Binary struct {
	// Path is empty if the package is broken, or was only checked.
	Path   string
	Probed bool
	// Member is the first argument of a binary that holds other packages' tests too. It is
	// empty for a package's own.
	Member string
	// Link is the same for the binaries of one run that are names of one file, and may be empty.
	Link string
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
	Shared  sharing.Cache
	Timer   event.Timer
}

// Build makes each package's test binary, with probes if asked and able, and
// hands it over as soon as it is there. A binary that exists has passed vet. An
// error says that the go command could not be run, or that ctx ended.
func (b Builder) Build(ctx context.Context, packages []*listing.Package, probed bool, done func(*listing.Package, Binary)) error {
	for _, batch := range batches(packages, probed, binaryName) {
		build := b.build
		if !b.SkipVet && !batch[0].Module.Env.Release().VetSeesOverlay() {
			build = b.buildThenVet
		}
		if err := build(ctx, batch, probed && batch[0].CanProbe(), done); err != nil {
			return err
		}
	}
	return nil
}

func (b Builder) build(ctx context.Context, batch []*listing.Package, probed bool, done func(*listing.Package, Binary)) error {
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
	return b.build(ctx, left, false, func(p *listing.Package, binary Binary) {
		binary.probeFailure = "the build with assay's probes failed: " + cause(p, problems)
		done(p, binary)
	})
}

// cause words the first of a batch's problems that lies in what the package links.
func cause(p *listing.Package, problems []event.Diagnostic) string {
	d := problems[max(0, slices.IndexFunc(problems, func(d event.Diagnostic) bool {
		return slices.ContainsFunc(p.Root.Linked, func(i int) bool {
			return path.Dir(d.File) == p.Module.Toolchain.Name(p.Module.Listing.Units[i].Dir)
		})
	}))]
	message, _, _ := strings.Cut(d.Message, "\n")
	if d.File == "" {
		return message
	}
	return fmt.Sprintf("%s:%d: %s", d.File, d.Line, message)
}

// buildThenVet is build for a go command whose vet cannot be given the overlay.
func (b Builder) buildThenVet(ctx context.Context, batch []*listing.Package, probed bool, done func(*listing.Package, Binary)) error {
	var built []*listing.Package
	start, binaries := b.settle(batch), map[*listing.Package]Binary{}
	b.SkipVet = true
	err := b.build(ctx, batch, probed, func(p *listing.Package, binary Binary) {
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
	settled := batch[0].Module.Verifier(start)
	for _, p := range built {
		binary := binaries[p]
		if binary.Settled = settled(p); !slices.Contains(good, p) {
			binary = Binary{Errors: findings}
		}
		done(p, binary)
	}
	return nil
}

// binaryName follows the go command, which leaves out a major version.
func binaryName(p *listing.Package) string {
	parent, name := path.Split(p.Path)
	if major, ok := strings.CutPrefix(name, "v"); ok && parent != "" && major != "" && major != "1" && major[0] != '0' && strings.Trim(major, "0123456789") == "" {
		name = path.Base(parent)
	}
	return name + ".test"
}

// batches groups packages so that each group has one module and no name twice.
// If probes are wanted, all of a group can have them or none.
func batches(packages []*listing.Package, probed bool, name func(*listing.Package) string) [][]*listing.Package {
	type place struct {
		module *listing.Module
		name   string
		round  int
		probed bool
	}
	var groups [][]*listing.Package
	rounds, index := map[place]int{}, map[place]int{}
	for _, p := range packages {
		named := place{module: p.Module, name: name(p)}
		key := place{module: p.Module, round: rounds[named], probed: probed && p.CanProbe()}
		rounds[named]++
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], p)
	}
	return groups
}

// link returns the packages that gave no binary, and the go command's reasons.
func (b Builder) link(ctx context.Context, batch []*listing.Package, probed bool, done func(*listing.Package, Binary)) ([]*listing.Package, []event.Diagnostic, error) {
	m := batch[0].Module
	dir, flags, err := b.prepare(batch, probed)
	if dir == "" {
		return nil, nil, err
	} else if err != nil {
		return batch, []event.Diagnostic{event.Errorf(event.BuildFailed, "%v", err)}, nil
	}
	out := filepath.Join(dir, "bin")
	args := slices.Concat([]string{"test", "-c", "-o", out + "/"}, flags, m.CoverArgs)
	if vet, ok := m.Options.Values["vet"]; b.SkipVet {
		args = append(args, "-vet=off")
	} else if ok {
		args = append(args, "-vet="+vet)
	}
	start := b.settle(batch)
	var problems string
	ended := make(chan error, 1)
	go func() {
		_, text, err := b.run(ctx, m, dir, args, batch)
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
		var ready []*listing.Package
		left = slices.DeleteFunc(left, func(p *listing.Package) bool {
			_, there := slices.BinarySearchFunc(entries, binaryName(p), func(e os.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
			if there {
				ready = append(ready, p)
			}
			return there
		})
		settled := m.Verifier(start)
		for _, p := range ready {
			done(p, Binary{Path: filepath.Join(out, binaryName(p)), Probed: probed, Settled: settled(p)})
		}
	}
	if len(left) == 0 {
		return nil, nil, nil
	}
	found, err := readProblems(ctx, m, problems, event.BuildFailed, err)
	return left, found, err
}

// readProblems reads the errors of a go command that should have succeeded.
func readProblems(ctx context.Context, m *listing.Module, text string, code event.Code, err error) ([]event.Diagnostic, error) {
	found := m.Toolchain.Diagnostics(m.Env.Dir, text, code)
	if len(found) == 0 || ctx.Err() != nil {
		return nil, m.Toolchain.Failure(ctx, m.Env.Dir, "", err)
	}
	return found, nil
}

// prepare makes a folder for one go command, and returns the flags that every
// build shares. An error with a folder says that the source cannot be read.
func (b Builder) prepare(batch []*listing.Package, probed bool) (dir string, flags []string, err error) {
	m := batch[0].Module
	if dir, err = os.MkdirTemp(b.Scratch, "build"); err != nil {
		return "", nil, err
	}
	overlay, err := writeOverlay(m, dir, batch, probed)
	flags = append(slices.Clone(m.Options.BuildArgs), overlay)
	if m.Options.Jobs > 0 {
		flags = append(flags, "-p="+strconv.Itoa(m.Options.Jobs))
	}
	// Like `go test`, leave out debugging information. Flags without a pattern
	// would hold only for the packages in this batch.
	own := m.Listing.Units[batch[0].Root.Base].Module + "/...="
	flags = append(flags, "-gcflags="+own+"-dwarf=false", "-ldflags=-s -w")
	for _, value := range m.Options.GCFlags {
		// The go command's cache knows the flags, but not the files that they name.
		files := m.Toolchain.DigestFiles(gocmd.NamedFiles(m.Env.Dir, gocmd.ToolWords(m.Env.Dir, []string{value})))
		if isBare(value) {
			value = own + value
		}
		// A value with no = is the go command's to refuse.
		if files != "" && strings.Contains(value, "=") {
			value += " -env=ASSAY_FLAG_FILES=" + files
		}
		flags = append(flags, "-gcflags="+value)
	}
	for _, value := range m.Options.ASMFlags {
		if isBare(value) {
			value = own + value
		}
		flags = append(flags, "-asmflags="+value)
	}
	for _, value := range m.Options.LDFlags {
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

// run runs the go command on a batch, as gocmd.Capture does.
func (b Builder) run(ctx context.Context, m *listing.Module, dir string, args []string, batch []*listing.Package) ([]byte, string, error) {
	defer b.Timer.Since(time.Now(), "go command", "go "+args[0], fmt.Sprintf("for %d packages", len(batch)))
	args = slices.Clone(args)
	for _, p := range batch {
		args = append(args, gocmd.Dotted(m.Env.Dir, p.Dir))
	}
	cmd := m.Env.Command(ctx, args...)
	// Its work folder goes with the scratch folder, even if it is killed.
	cmd.Env = append(cmd.Env, "GOTMPDIR="+dir, "TMPDIR="+dir)
	return b.Shared.Catalog(m).Capture(ctx, cmd, dir)
}

func (b Builder) settle(batch []*listing.Package) time.Time {
	return Settle(b.Planned, func() (files []string) {
		for _, p := range batch {
			files = append(files, p.Sources()...)
		}
		return files
	})
}

// Settle returns the start of a go command that reads some files. It comes so long after
// the plan that a file saved before the plan can be told from one saved during the build.
func Settle(planned time.Time, files func() []string) time.Time {
	if wait := time.Until(planned.Add(stamp.Tick + time.Millisecond)); wait > 0 && !listing.UnchangedSince(time.Now(), files()) {
		time.Sleep(wait)
	}
	return time.Now()
}

// NoProbes has a notice if something in the source kept probes out of a package's binary.
func (b Binary) NoProbes(p *listing.Package) (notice event.Diagnostic, ok bool) {
	why := cmp.Or(b.probeFailure, p.Obstacle())
	notice = event.Warnf(event.NoFunctionKeys, "any edit to a linked package reruns every test, because %s", why).
		WithHelp(`a rule with keys = "package" accepts that`)
	return notice, why != "" && b.Settled && !p.Options.Cover
}
