package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Payment is the charge that paid for an order.
type Payment struct {
	ChargeID string
	PaidAt   time.Time
}

// PayOnce returns an order's payment. If it has none, it records the one that charge makes.
// The order is locked meanwhile, so that two callers cannot both charge.
func (s *Store) PayOnce(ctx context.Context, id int64, charge func() (Payment, error)) (p Payment, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM orders WHERE id = $1 FOR UPDATE`, id); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `SELECT charge_id, paid_at FROM payments WHERE order_id = $1`, id).Scan(&p.ChargeID, &p.PaidAt)
		if !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		if p, err = charge(); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO payments VALUES ($1, $2, $3)`, id, p.ChargeID, p.PaidAt)
		return err
	})
	return p, err
}
