package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/cluster"
	"github.com/assay-build/assay/executor/postgres/internal/migration"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/server"
)

// format changes whenever the same files would give another template.
const format = "3"

// mode is how actions are kept apart.
type mode string

const (
	private    mode = "private"
	disposable mode = "disposable"
	named      mode = "shared"
)

func (p *Provider) mode() mode {
	switch {
	case p.options.URL != "":
		return named
	case p.options.Sandbox != nil:
		return private
	}
	return disposable
}

// Identity covers all that an action which connects depends on: the mode, the
// server's version, extensions and settings, and the template. Such an action's
// result holds for as long as this equals its Result.Identity. It is one
// readable line, the same in every checkout.
//
// It starts no server, but connects once to a named one. After an error, let
// the actions run: those that connect will report it.
func (p *Provider) Identity(ctx context.Context) (string, error) {
	d, err := p.described.wait(ctx)
	if err != nil {
		return "", coded(ctx, err)
	}
	if err := p.plan().err; err != nil {
		return "", err
	}
	migrated, err := p.migrated.wait(ctx)
	if err != nil {
		return "", coded(ctx, err)
	}
	return p.identity(d, p.key(d, migrated)), nil
}

func (p *Provider) identity(d description, key cas.Digest) string {
	template := "not built"
	if key != (cas.Digest{}) {
		template = key.String()[:32]
	}
	return fmt.Sprintf("%s PostgreSQL %s, template %s", p.mode(), d.version, template)
}

// Inputs lists the files whose content, and the folders whose listing, the
// template depends on, apart from what a Migrator uses. Identity covers them
// already: they tell which change matters, and what to watch. A path may be
// absent, or lead through symbolic links.
func (p *Provider) Inputs() []string { return slices.Clone(p.plan().Inputs) }

// plan is the one reading of the files that both keys and builds the template.
type plan struct {
	migration.Plan
	digest cas.Digest
	err    error
}

// key is zero if there is a Migrator and its key is not known.
func (p *Provider) key(d description, migrated string) cas.Digest {
	if p.options.Migrator != nil && migrated == "" {
		return cas.Digest{}
	}
	return cas.Join(format, d.version, d.traits.String(), p.options.Database, p.plan().digest.String(), migrated)
}

func (p *Provider) migratorKey() (string, error) {
	if p.options.Migrator == nil {
		return "", nil
	}
	return p.options.Migrator.Key(p.ctx)
}

// description is what is known of the server without starting one.
type description struct {
	version string
	traits  cas.Digest
	// config and the settings for each session are set for a named server, and
	// folders for the machine's programs.
	config   *pgconn.Config
	settings map[string]string
	folders  []string
}

func (p *Provider) describe() (d description, err error) {
	if p.mode() == named {
		config, err := cluster.ParseURL(p.options.URL)
		if err != nil {
			return d, err
		}
		found, err := cluster.Describe(p.ctx, config, p.options.Settings)
		return description{version: found.Version, traits: found.Traits, config: config, settings: found.Settings}, err
	}
	bin, err := p.bin()
	if err != nil {
		return d, err
	}
	installed, err := bin.Describe(p.ctx, p.options.Dir)
	traits := cas.Join(installed.Extensions.String(),
		strings.Join(server.InitArguments(), " "), strings.Join(server.Settings(p.options.Settings), "\x00"))
	return description{version: installed.Version, traits: traits, folders: installed.Folders}, err
}

// coded blames ctx, if it has ended, for whatever went wrong.
func coded(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return problem.Coded(err)
}
