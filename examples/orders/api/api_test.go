package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"example.com/orders/store"
)

type client struct {
	t   *testing.T
	url string
}

func serve(t *testing.T) client {
	t.Helper()
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		t.Fatal("DATABASE_URL is not set: run `assay test`")
	}
	s, err := store.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	server := httptest.NewServer(New(s))
	t.Cleanup(server.Close)
	return client{t, server.URL}
}

// expect sends a request such as "GET /products", and looks for text in the answer.
func (c client) expect(route, body string, status int, text string) {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(got), text) {
		c.t.Errorf("%s: got %d %s, want %d with %s", route, response.StatusCode, got, status, text)
	}
}

func TestProducts(t *testing.T) {
	serve(t).expect("GET /products", "", http.StatusOK, `{"sku":"kettle","name":"Stovetop kettle","price_cents":4500,"stock":3}`)
}

func TestOrderAndCancel(t *testing.T) {
	c := serve(t)
	c.expect("POST /orders", `{"customer": "ada", "items": {"mug": 2}}`, http.StatusCreated, `"id":1`)
	c.expect("GET /orders/1", "", http.StatusOK, `"total_cents":2895`)
	c.expect("POST /orders/1/cancel", "", http.StatusOK, `"status":"cancelled"`)
	c.expect("GET /customers/ada/orders", "", http.StatusOK, `"status":"cancelled"`)
	c.expect("GET /customers/grace/orders", "", http.StatusOK, `[]`)
}

func TestSoldOut(t *testing.T) {
	serve(t).expect("POST /orders", `{"customer": "ada", "items": {"kettle": 4}}`, http.StatusConflict, "kettle: not in stock")
}

func TestUnknownOrder(t *testing.T) {
	serve(t).expect("GET /orders/1", "", http.StatusNotFound, "no such order")
}

// This test never connects, so a new migration does not rerun it.
func TestBadRequests(t *testing.T) {
	c := serve(t)
	for _, body := range []string{`{`, `{"items": {"mug": 1}}`, `{"customer": "ada", "items": {"mug": -1}}`} {
		c.expect("POST /orders", body, http.StatusBadRequest, "needs a customer")
	}
}
