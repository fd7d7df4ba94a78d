// Package api serves the shop over HTTP, as JSON.
package api

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	"example.com/orders/store"
)

const bodyLimit = 64 << 10

// New returns the routes.
func New(s *store.Store) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /products", reply(http.StatusOK, func(r *http.Request) ([]store.Product, error) {
		return s.Products(r.Context())
	}))
	mux.Handle("POST /orders", reply(http.StatusCreated, func(r *http.Request) (store.Order, error) {
		var order store.Order
		if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
			return order, store.ErrInvalid
		}
		return s.Place(r.Context(), order.Customer, order.Items)
	}))
	mux.Handle("GET /orders/{id}", reply(http.StatusOK, func(r *http.Request) (store.Order, error) {
		return s.Order(r.Context(), orderID(r))
	}))
	mux.Handle("POST /orders/{id}/cancel", reply(http.StatusOK, func(r *http.Request) (store.Order, error) {
		return s.Cancel(r.Context(), orderID(r))
	}))
	mux.Handle("GET /customers/{name}/orders", reply(http.StatusOK, func(r *http.Request) ([]store.Order, error) {
		return s.OrdersOf(r.Context(), r.PathValue("name"))
	}))
	return http.MaxBytesHandler(mux, bodyLimit)
}

// orderID gives 0, which no order has, for anything but a number.
func orderID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}

func reply[T any](status int, handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := handle(r)
		switch {
		case errors.Is(err, store.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, store.ErrNotFound):
			http.Error(w, err.Error(), http.StatusNotFound)
		case errors.Is(err, store.ErrUnavailable):
			http.Error(w, err.Error(), http.StatusConflict)
		case err != nil:
			slog.Error("request failed", "route", r.Pattern, "error", err)
			http.Error(w, "internal error", http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body) // It fails only if the client has left.
		}
	}
}
