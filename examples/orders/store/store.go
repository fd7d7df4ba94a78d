// Package store keeps products and orders in PostgreSQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/orders/pricing"
)

// The reasons why a request is turned down.
var (
	ErrNotFound    = errors.New("no such order")
	ErrInvalid     = errors.New("an order needs a customer, and 1 to 1000 of each product")
	ErrUnavailable = errors.New("not in stock")
)

// Product is something for sale.
type Product struct {
	SKU        string `json:"sku"`
	Name       string `json:"name"`
	PriceCents int64  `json:"price_cents"`
	Stock      int    `json:"stock"`
}

// Order is what a customer bought. Items gives the quantity of each SKU.
type Order struct {
	ID         int64          `json:"id"`
	Customer   string         `json:"customer"`
	Status     string         `json:"status"`
	TotalCents int64          `json:"total_cents"`
	Items      map[string]int `json:"items"`
}

// Store is safe for concurrent use.
type Store struct{ pool *pgxpool.Pool }

// Open connects when it is first used.
func Open(ctx context.Context, url string) (*Store, error) {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, err
	}
	return &Store{pool}, nil
}

// Close waits for the queries that are under way.
func (s *Store) Close() { s.pool.Close() }

// Products lists the catalogue by SKU.
func (s *Store) Products(ctx context.Context) ([]Product, error) {
	rows, _ := s.pool.Query(ctx, `SELECT sku, name, price_cents, stock FROM products ORDER BY sku`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Product])
}

// Place takes all the items from stock, or none.
func (s *Store) Place(ctx context.Context, customer string, items map[string]int) (Order, error) {
	absurd := func(quantity int) bool { return quantity < 1 || quantity > 1000 }
	if customer == "" || len(items) == 0 || slices.ContainsFunc(slices.Collect(maps.Values(items)), absurd) {
		return Order{}, ErrInvalid
	}
	order := Order{Customer: customer, Items: items}
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		lines, err := adjustStock(ctx, tx, items, -1)
		if err != nil {
			return err
		}
		order.TotalCents = pricing.Total(lines)
		return tx.QueryRow(ctx, `
			WITH placed AS (
				INSERT INTO orders (customer, total_cents) VALUES ($1, $2) RETURNING id, status
			), items AS (
				INSERT INTO order_items SELECT id, key, value::int FROM placed, jsonb_each_text($3)
			)
			SELECT id, status FROM placed`, customer, order.TotalCents, items).Scan(&order.ID, &order.Status)
	})
	return order, err
}

// adjustStock locks products in the order of their SKUs, so that no two orders deadlock.
func adjustStock(ctx context.Context, tx pgx.Tx, items map[string]int, sign int) ([]pricing.Line, error) {
	var lines []pricing.Line
	for _, sku := range slices.Sorted(maps.Keys(items)) {
		line := pricing.Line{Quantity: items[sku]}
		err := tx.QueryRow(ctx, `UPDATE products SET stock = stock + $2 WHERE sku = $1 AND stock + $2 >= 0 RETURNING price_cents`,
			sku, sign*line.Quantity).Scan(&line.PriceCents)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil, fmt.Errorf("%s: %w", sku, ErrUnavailable)
		} else if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

const selectOrders = `
	SELECT id, customer, status, total_cents,
		(SELECT jsonb_object_agg(sku, quantity) FROM order_items WHERE order_id = id)
	FROM orders `

// Order finds one order.
func (s *Store) Order(ctx context.Context, id int64) (Order, error) {
	rows, _ := s.pool.Query(ctx, selectOrders+`WHERE id = $1`, id)
	order, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Order])
	if errors.Is(err, pgx.ErrNoRows) {
		return order, ErrNotFound
	}
	return order, err
}

// OrdersOf lists a customer's orders, oldest first.
func (s *Store) OrdersOf(ctx context.Context, customer string) ([]Order, error) {
	rows, _ := s.pool.Query(ctx, selectOrders+`WHERE customer = $1 ORDER BY id`, customer)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Order])
}

// Cancel returns an order's items to stock. Doing so again changes nothing.
func (s *Store) Cancel(ctx context.Context, id int64) (Order, error) {
	order, err := s.Order(ctx, id)
	if err != nil {
		return order, err
	}
	order.Status = "cancelled"
	return order, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `UPDATE orders SET status = 'cancelled' WHERE id = $1 AND status = 'placed'`, id)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
		_, err = adjustStock(ctx, tx, order.Items, +1)
		return err
	})
}
