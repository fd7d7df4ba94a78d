package clone

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/kept"
	"github.com/assay-build/assay/executor/postgres/internal/wire"
)

// Draft presents a template under construction to the command that migrates it.
// Every login leads there, and the builder disposes of it.
func Draft(config *pgconn.Config) Clone { return draft{config} }

type draft struct{ config *pgconn.Config }

func (d draft) Connect(ctx context.Context, login wire.Login) (*pgconn.PgConn, error) {
	return pgconn.ConnectConfig(ctx, login.Configure(d.config))
}

func (d draft) Check(ctx context.Context, hungUp bool) error {
	if !hungUp {
		return nil
	}
	return admin.Run(ctx, d.config)
}

func (draft) Keep(context.Context, string) (kept.Place, error) {
	return kept.Place{}, errors.New("an unfinished template cannot be kept")
}

func (draft) Remove() {}
