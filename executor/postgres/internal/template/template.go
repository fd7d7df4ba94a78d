// Package template builds the data folders that assay's own servers start
// from, each once, and finds them again in later runs.
package template

import (
	"context"
	"runtime"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/executor/postgres/internal/migration"
	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/executor/postgres/internal/server"
)

// Recipe says what goes into a template.
type Recipe struct {
	// Key is zero if only Fill can tell it.
	Key cas.Digest
	// Fill prepares an empty database, and returns the key of what it really did.
	Fill func(context.Context, migration.Target) (cas.Digest, error)
}

// Builder builds the templates of one installation.
type Builder struct {
	Store   folder.Templates
	Machine *server.Machine
	Version string
	// Unstored, if not nil, is told why a template will last only for this run.
	Unstored func(error)
}

// add falls back on the run's own folder, so that a full store costs only caching.
func (b Builder) add(ctx context.Context, slot cas.Digest, data string) (folder.Template, error) {
	template, unstored := b.Store.Add(ctx, slot, data)
	if unstored == nil || ctx.Err() != nil {
		return template, unstored
	}
	template, err := b.Machine.Templates().Add(ctx, slot, data)
	if err == nil && b.Unstored != nil {
		b.Unstored(unstored)
	}
	return template, err
}

// slot keeps installations apart, whose data folders may differ in format.
func (b Builder) slot(key cas.Digest) cas.Digest {
	return cas.Join(string(key[:]), b.Version, string(b.Machine.Bin), runtime.GOARCH, strings.Join(server.InitArguments(), " "))
}

// obtain calls build, under the lock, if the store lacks the slot.
func (b Builder) obtain(ctx context.Context, slot cas.Digest, build func() (folder.Template, error)) (folder.Template, error) {
	if template, ok := b.Store.Open(slot); ok {
		return template, nil
	}
	unlock, err := b.Store.Lock(ctx, slot)
	if err != nil {
		return folder.Template{}, err
	}
	defer unlock()
	if template, ok := b.Store.Open(slot); ok {
		return template, nil
	}
	return build()
}

// Blank returns what initdb makes. It is kept, so that an edit to a migration
// does not wait for initdb.
func (b Builder) Blank(ctx context.Context) (folder.Template, error) {
	slot := b.slot(cas.Digest{})
	return b.obtain(ctx, slot, func() (template folder.Template, err error) {
		err = b.Machine.Init(ctx, func(data string) error {
			template, err = b.add(ctx, slot, data)
			return err
		})
		return template, err
	})
}

// Build returns a data folder in which database follows the recipe, and its key.
func (b Builder) Build(ctx context.Context, database string, recipe Recipe) (folder.Template, cas.Digest, error) {
	var template folder.Template
	key := recipe.Key
	known := key != cas.Digest{}
	open := func() (ok bool) {
		if known {
			template, ok = b.Store.Open(b.slot(key))
		}
		return ok
	}
	if open() {
		return template, key, nil
	}
	// Keys share locks, so only one is ever held.
	blank, err := b.Blank(ctx)
	if err != nil {
		return template, key, err
	}
	defer blank.Release()
	unlock, err := b.Store.Lock(ctx, b.slot(key))
	if err != nil {
		return template, key, err
	}
	defer func() { unlock() }()
	if open() {
		return template, key, nil
	}

	s, err := b.Machine.Start(ctx, blank.Data, "template1", nil)
	if err != nil {
		return template, key, err
	}
	defer s.Stop()
	if key, err = fill(ctx, s, database, recipe); err != nil {
		return template, key, err
	}
	add := func() (folder.Template, error) { return b.add(ctx, b.slot(key), s.Data) }
	if key == recipe.Key {
		template, err = add()
		return template, key, err
	}
	unlock()
	unlock = func() {}
	template, err = b.obtain(ctx, b.slot(key), add)
	return template, key, err
}

func fill(ctx context.Context, s *server.Server, database string, recipe Recipe) (cas.Digest, error) {
	if database != "postgres" {
		if err := admin.Run(ctx, s.Config, "CREATE DATABASE "+script.Name(database)+" TEMPLATE template0"); err != nil {
			return cas.Digest{}, err
		}
	}
	key, err := recipe.Fill(ctx, migration.Target{Config: admin.To(s.Config, database)})
	if err != nil {
		return key, err
	}
	return key, s.Shutdown(ctx)
}
