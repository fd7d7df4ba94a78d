package checkout

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/assay-build/assay/assaytest"

	"example.com/orders/store"
)

// placed returns the shop's database, with an order for $28.95.
func placed(t *testing.T) (*store.Store, store.Order) {
	t.Helper()
	s, err := store.Open(t.Context(), os.Getenv("DATABASE_URL"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	order, err := s.Place(t.Context(), "ada", map[string]int{"mug": 2})
	if err != nil {
		t.Fatal(err)
	}
	return s, order
}

// begin returns a function that pays for a new quote.
func begin(t *testing.T) (pay func() error) {
	t.Helper()
	s, order := placed(t)
	c := Checkout{Ledger: s, SMTP: os.Getenv("SMTP_ADDRESS"), Now: assaytest.Clock(t).Now}
	quote := c.Quote(order)
	return func() error { return c.Pay(t.Context(), quote, "ada@example.com") }
}

func TestReceipt(t *testing.T) {
	payments := assaytest.Fake(t, "payments")
	if err := begin(t)(); err != nil {
		t.Fatal(err)
	}
	if got := payments.Requests(); len(got) != 1 || got[0].Body != `{"amount_cents": 2895}` {
		t.Errorf("the provider got %+v", got)
	}
	if got := assaytest.Mail(t); len(got) != 1 || got[0].Text != "You paid $28.95 on 2000-01-01. Your reference is ch_1.\n" {
		t.Errorf("the mail is %+v", got)
	}
}

func TestProviderIsDown(t *testing.T) {
	payments := assaytest.Fake(t, "payments")
	payments.Script("POST /charges", assaytest.Answer{Status: 503}, assaytest.Answer{Status: 201, Body: `{"id": "ch_2"}`})
	if err := begin(t)(); err != nil {
		t.Fatal(err)
	}
	if got := assaytest.Mail(t); len(got) != 1 || !strings.Contains(got[0].Text, "ch_2") {
		t.Errorf("the mail is %+v", got)
	}
}

func TestDeclined(t *testing.T) {
	assaytest.Fake(t, "payments").Script("POST /charges", assaytest.Answer{Status: 402})
	if err := begin(t)(); !errors.Is(err, ErrDeclined) || len(assaytest.Mail(t)) > 0 {
		t.Errorf("got %v, and the mail %+v", err, assaytest.Mail(t))
	}
}

func TestQuoteExpires(t *testing.T) {
	assaytest.Fake(t, "payments").Script("POST /charges") // With no answers, it must not be called.
	pay := begin(t)
	assaytest.Clock(t).Advance(QuoteLife + time.Second)
	if err := pay(); !errors.Is(err, ErrExpired) {
		t.Errorf("got %v", err)
	}
}

func TestCrash(t *testing.T) {
	payments := assaytest.Fake(t, "payments")
	assaytest.CrashAtEachStep(t, begin(t), func() {
		if n := len(payments.Requests()); n != 1 {
			t.Errorf("the card was charged %d times", n)
		}
		if len(assaytest.Mail(t)) == 0 {
			t.Error("no receipt was sent")
		}
	})
}

// The suite "ledgers" in assay.toml runs this once for each BACKEND.
func TestLedgerChargesOnce(t *testing.T) {
	var ledger Ledger = new(Memory)
	if os.Getenv("BACKEND") == "postgres" {
		ledger, _ = placed(t)
	}
	pay := func(id string, declined error) (string, error) {
		p, err := ledger.PayOnce(t.Context(), 1, func() (store.Payment, error) { return store.Payment{ChargeID: id}, declined })
		return p.ChargeID, err
	}
	if _, err := pay("ch_1", ErrDeclined); !errors.Is(err, ErrDeclined) {
		t.Fatalf("got %v", err)
	}
	for _, id := range []string{"ch_2", "ch_3"} {
		if got, err := pay(id, nil); got != "ch_2" || err != nil {
			t.Errorf("paying with %s gave %s, %v", id, got, err)
		}
	}
}
