package servers

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/fakes"
	"github.com/assay-build/assay/internal/fakes/openapi"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

const descriptionLimit = 64 << 20

// outside is what the worlds of one run share. Each part is made when it is first needed.
type outside struct {
	workspace *workspace.Workspace
	// descriptions has a *description for each path from the root.
	descriptions sync.Map

	once      sync.Once
	authority *fakes.Authority
	err       error
}

// close removes the certificate, since a watch's scratch folder outlasts many runs.
func (o *outside) close() {
	if o.once.Do(func() { o.err = fs.ErrClosed }); o.authority != nil {
		_ = os.RemoveAll(o.authority.Folder) // The scratch folder goes in the end.
	}
}

// description is an OpenAPI file. It is read once, so its digest is that of what tests get.
type description struct {
	digest   func() (cas.Digest, error)
	contract func() (*openapi.Contract, error)
}

func (o *outside) description(name string) *description {
	read := sync.OnceValues(func() ([]byte, error) { return readDescription(workspace.Path(o.workspace.Root, name)) })
	known, _ := o.descriptions.LoadOrStore(name, &description{
		digest: sync.OnceValues(func() (cas.Digest, error) {
			data, err := read()
			return cas.Sum(data), err
		}),
		contract: sync.OnceValues(func() (*openapi.Contract, error) {
			data, err := read()
			if err != nil {
				return nil, err
			}
			return openapi.Parse(data)
		}),
	})
	return known.(*description)
}

func readDescription(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, descriptionLimit+1))
	if len(data) > descriptionLimit {
		return nil, fmt.Errorf("it is larger than %d MiB", descriptionLimit>>20)
	}
	return data, err
}

// digest covers all that a fake's answers depend on.
func (o *outside) digest(fake config.Fake) cas.Digest {
	settings := fmt.Sprintf("%q %d %#v %q", fake.Host, fake.Port, fake.Default, fake.OpenAPI)
	if fake.OpenAPI == "" {
		return cas.Join(settings)
	}
	content, _ := o.description(fake.OpenAPI).digest() // No valid description is empty.
	return cas.Join(settings, content.String())
}

func (p *Pool) addFakeFacts() {
	p.Facts[trace.Hosts] = func() cas.Digest {
		// The mail's host counts apart, since a fake can come to have it too.
		return cas.Join(append(fakes.Settings{Fakes: p.config.Fakes}.Hosts(), p.config.Mail.Host)...)
	}
	for name, fake := range p.config.Fakes {
		p.Facts[trace.Fake+name] = sync.OnceValue(func() cas.Digest { return p.outside.digest(fake) })
	}
}

func (p *Pool) world() fakes.Settings {
	return fakes.Settings{Fakes: p.config.Fakes, Mail: p.config.Mail, Start: config.DefaultClock}
}

// worldKey covers what every process can see of its world: which ports are taken and which variables are set.
func (p *Pool) worldKey(rules config.Settings) (parts []string) {
	if w := p.world(); rules.Sandbox && (len(w.Fakes) > 0 || w.Mail.Port != 0) {
		parts = append(parts, fmt.Sprint("fakes ", w.Ports(), " mail ", w.Mail.Port, w.Mail.Host != ""))
	}
	if p.config.Postgres.Clock && p.OffersDatabase(rules) {
		parts = append(parts, fmt.Sprint("clock ", p.Postgres.ClockProblem() == nil))
	}
	return parts
}

// CheckFakes refuses an OpenAPI file that cannot be used. One that was found good is not parsed again for that.
func (p *Pool) CheckFakes() error {
	for _, name := range slices.Sorted(maps.Keys(p.config.Fakes)) {
		fake, cache := p.config.Fakes[name], p.outside.workspace.Store
		if fake.OpenAPI == "" {
			continue
		}
		d := p.outside.description(fake.OpenAPI)
		digest, err := d.digest()
		if err != nil {
			return event.Errorf(event.ConfigInvalid, "cannot read %s, the OpenAPI file of [fake.%s]: %v", fake.OpenAPI, name, err).
				At(config.Name, fake.Line).WithHelp("Write its path from the folder of " + config.Name + ".")
		}
		key, good := []byte("openapi "+digest.String()), false
		// Without the store, it is only slower.
		if _ = cache.View(func(tx *store.Tx) { good = tx.Get(store.Notes, key) != nil }); good {
			continue
		}
		_, err = d.contract()
		if problem, ok := errors.AsType[*openapi.Error](err); ok {
			return event.Errorf(event.ConfigInvalid, "the OpenAPI file of [fake.%s] is not valid: %v", name, err).
				At(fake.OpenAPI, problem.Line).WithHelp("Correct it, or remove openapi from that section.")
		}
		_ = cache.Update(func(tx *store.Tx) { tx.Put(store.Notes, key, []byte{1}) })
	}
	return nil
}

// Notices says how fakes and mail are reached at a level without a network for each test.
func (p *Pool) Notices(level sandbox.Level) (notices []event.Diagnostic) {
	if level == sandbox.Namespaces {
		return nil
	}
	if len(p.config.Fakes) > 0 {
		others, help := "is refused", "use a client that takes its proxy from the environment"
		if level == sandbox.None {
			others = "reaches the real host"
		}
		if runtime.GOOS == "darwin" {
			help += ", and its roots from SSL_CERT_FILE: on macOS, Go does not do that by itself"
		}
		notices = append(notices, event.Warnf(event.SandboxWeaker,
			"at sandbox level %s, fakes are reached through HTTPS_PROXY and HTTP_PROXY; a client that ignores them %s", level, others).WithHelp(help))
	}
	if p.config.Mail.Port != 0 {
		notices = append(notices, event.Warnf(event.SandboxWeaker, "at sandbox level %s, mail is caught on a free port of localhost, not on %d", level, p.config.Mail.Port).
			WithHelp(`pass it in a variable: env = { SMTP_ADDRESS = "127.0.0.1:{mail_port}" } under [test]`))
	}
	return notices
}

// WithoutOwn removes the variables that lead a process to its fakes, for which the user's values are of no use.
func (p *Pool) WithoutOwn(variables []string, rules config.Settings) []string {
	if !rules.Sandbox || rules.Network || p.world().Hosts() == nil {
		return variables
	}
	return slices.DeleteFunc(variables, fakes.Replaces)
}

// World is the outside world of a process. Digests has that of each fake, as the run's plan has it.
type World struct {
	fakes.Settings
	Digests map[string]cas.Digest
}

func (p *Pool) newWorld(env *environ.Environment) *World {
	w := &World{Settings: p.world(), Digests: map[string]cas.Digest{}}
	// The variable is what the key holds, and what assaytest reads.
	if start, err := time.Parse(time.RFC3339Nano, env.Values["ASSAY_NOW"]); err == nil {
		w.Start = start
	}
	for name, fake := range w.Fakes {
		if fake.OpenAPI != "" {
			w.Digests[name] = p.Facts[trace.Fake+name]()
		}
	}
	return w
}

// open starts nothing. database may be nil.
func (o *outside) open(w *World, database *postgres.Lease) *fakes.World {
	world := &fakes.World{Settings: w.Settings}
	if database != nil {
		world.Database = database
	}
	world.Authority = func() (*fakes.Authority, error) {
		o.once.Do(func() { o.authority, o.err = fakes.NewAuthority(o.workspace.Scratch, w.Hosts()) })
		return o.authority, o.err
	}
	world.Contract = func(name string) (*openapi.Contract, error) {
		fake := w.Fakes[name]
		if fake.OpenAPI == "" {
			return nil, nil
		} else if o.digest(fake) != w.Digests[name] {
			return nil, fmt.Errorf("%s is missing or differs here", fake.OpenAPI) // That is on a worker.
		}
		return o.description(fake.OpenAPI).contract()
	}
	return world
}

// Outside is what became of a process's world.
type Outside struct {
	fakes.Result
	// Named says that it may have looked up a host that a fake has, or could come to have.
	Named bool
	// Descriptions lists the OpenAPI files of the fakes that it used.
	Descriptions []string
	// Authority is the folder of the run's certificate, or "".
	Authority string
}

// endWorld comes before the database's end, which the world may be using.
func endWorld(world *fakes.World) (o Outside, broken error) {
	o.Result = world.End()
	if world.Hosts() != nil {
		if authority, err := world.Authority(); err == nil {
			o.Authority = authority.Folder
		}
	}
	for _, name := range o.Fakes {
		if file := world.Fakes[name].OpenAPI; file != "" {
			o.Descriptions = append(o.Descriptions, file)
			_, err := world.Contract(name)
			broken = cmp.Or(broken, err)
		}
	}
	return o, broken
}

// settle corrects what was observed of a process that had the world. The certificate is
// new in each run, and all of them serve alike. A hosts file that is not wholly a
// stand-in quotes the machine's.
func (o *Outside) settle(outcome *sandbox.Outcome, standIns bool) {
	if o.Authority == "" {
		return
	}
	o.Named = o.Named || o.Reached || outcome.StoodIn || len(outcome.Dials) > 0
	if outcome.Accesses = o.withoutAuthority(outcome.Accesses); outcome.StoodIn && !standIns {
		outcome.Accesses = append(outcome.Accesses, sandbox.Access{Path: "/etc/hosts", Ops: sandbox.Stat | sandbox.Read})
	}
}

func (o *Outside) withoutAuthority(accesses []sandbox.Access) []sandbox.Access {
	if o.Authority == "" {
		return accesses
	}
	return slices.DeleteFunc(slices.Clone(accesses), func(a sandbox.Access) bool {
		return workspace.Within(o.Authority, a.Path) || a.Ops == sandbox.Stat && a.Path == filepath.Dir(o.Authority)
	})
}

func (o *Outside) inputs(state trace.State) (inputs []actions.Input) {
	for _, name := range o.Fakes {
		inputs = append(inputs, state.Input(trace.Fake+name))
	}
	// The fake's digest covers the file. Its name lets --affected and --watch follow it.
	for _, file := range o.Descriptions {
		path := workspace.Path(state.View.Root, file)
		for _, path := range slices.Compact([]string{path, workspace.Resolve(path)}) {
			inputs = append(inputs, state.Input(state.View.Name(graph.Content, path)))
		}
	}
	if o.Named {
		inputs = append(inputs, state.Input(trace.Hosts))
	}
	return inputs
}

// hints names what can have kept a process from its fakes.
func (o *Outside) hints() []event.Hint {
	if !o.Distrusted {
		return nil
	}
	return []event.Hint{{
		Code: event.HintFake, Message: "it broke off a TLS handshake with a fake, as a client with roots of its own does",
		Help: "have the client trust the file that assay names in SSL_CERT_FILE, and do not set or pass that variable yourself",
	}}
}
