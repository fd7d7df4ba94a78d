package store

import (
	"errors"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
)

// open expects a freshly migrated and seeded database, and cleans nothing up.
func open(t *testing.T) *Store {
	t.Helper()
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		t.Fatal("DATABASE_URL is not set: run `assay test`")
	}
	s, err := Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func place(t *testing.T, s *Store, customer string, items map[string]int) Order {
	t.Helper()
	order, err := s.Place(t.Context(), customer, items)
	if err != nil {
		t.Fatal(err)
	}
	return order
}

func wantStock(t *testing.T, s *Store, sku string, want int) {
	t.Helper()
	var got int
	if err := s.pool.QueryRow(t.Context(), `SELECT stock FROM products WHERE sku = $1`, sku).Scan(&got); err != nil {
		t.Fatal(err)
	}
	if got != want {
		t.Errorf("%s: got %d in stock, want %d", sku, got, want)
	}
}

func TestPlace(t *testing.T) {
	s := open(t)
	items := map[string]int{"kettle": 1, "mug": 2}
	place(t, s, "ada", items)
	got, err := s.Order(t.Context(), 1)
	want := Order{ID: 1, Customer: "ada", Status: "placed", TotalCents: 6900, Items: items}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	wantStock(t, s, "mug", 38)
}

func TestPlaceTakesAllOrNothing(t *testing.T) {
	s := open(t)
	if _, err := s.Place(t.Context(), "ada", map[string]int{"kettle": 1, "mug": 41}); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, want %v", err, ErrUnavailable)
	}
	wantStock(t, s, "kettle", 3)
}

func TestLastKettlesAreSoldOnce(t *testing.T) {
	s := open(t)
	var sold atomic.Int32
	var customers sync.WaitGroup
	for range 8 {
		customers.Go(func() {
			if _, err := s.Place(t.Context(), "ada", map[string]int{"kettle": 1}); err == nil {
				sold.Add(1)
			} else if !errors.Is(err, ErrUnavailable) {
				t.Error(err)
			}
		})
	}
	customers.Wait()
	if got := sold.Load(); got != 3 {
		t.Errorf("got %d sold, want 3", got)
	}
}

func TestCancelRestocksOnce(t *testing.T) {
	s := open(t)
	order := place(t, s, "ada", map[string]int{"kettle": 2})
	for range 2 {
		if _, err := s.Cancel(t.Context(), order.ID); err != nil {
			t.Fatal(err)
		}
	}
	wantStock(t, s, "kettle", 3)
}

func TestWarehouseHearsOfOrders(t *testing.T) {
	s := open(t)
	listener, err := s.pool.Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Release()
	if _, err := listener.Exec(t.Context(), "LISTEN orders"); err != nil {
		t.Fatal(err)
	}
	place(t, s, "ada", map[string]int{"tea": 1})
	news, err := listener.Conn().WaitForNotification(t.Context())
	if err != nil || news.Payload != "1 placed" {
		t.Errorf("got %+v, %v", news, err)
	}
}
