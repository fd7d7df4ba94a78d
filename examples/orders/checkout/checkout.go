// Package checkout charges for an order and mails the receipt. It knows nothing of assay.
package checkout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/mail"
	"net/smtp"
	"time"

	"example.com/orders/store"
)

const (
	chargesURL = "https://api.payments.test/charges"
	sender     = "shop@orders.test"
	attempts   = 3
	// QuoteLife is how long a price holds.
	QuoteLife = 24 * time.Hour
)

// The reasons why a payment is turned down.
var (
	ErrDeclined = errors.New("the card was declined")
	ErrExpired  = errors.New("the quote has expired")
)

// Ledger remembers payments. A *store.Store is one.
type Ledger interface {
	PayOnce(ctx context.Context, order int64, charge func() (store.Payment, error)) (store.Payment, error)
}

// Checkout takes payments. SMTP is the mail server's host and port.
type Checkout struct {
	Ledger Ledger
	SMTP   string
	Now    func() time.Time
}

// Quote is an offer to sell an order at its price.
type Quote struct {
	Order   store.Order
	Expires time.Time
}

// Quote makes one.
func (c Checkout) Quote(order store.Order) Quote { return Quote{order, c.Now().Add(QuoteLife)} }

// Pay may be called again after any failure. The customer is charged once, and gets at least one receipt.
func (c Checkout) Pay(ctx context.Context, q Quote, email string) error {
	to, err := mail.ParseAddress(email)
	if err != nil {
		return err
	}
	payment, err := c.Ledger.PayOnce(ctx, q.Order.ID, func() (store.Payment, error) {
		if c.Now().After(q.Expires) {
			return store.Payment{}, ErrExpired
		}
		id, err := charge(ctx, q.Order)
		return store.Payment{ChargeID: id, PaidAt: c.Now()}, err
	})
	if err != nil {
		return err
	}
	receipt := fmt.Appendf(nil, "From: %s\r\nTo: %s\r\nSubject: Receipt for order %d\r\n\r\nYou paid $%d.%02d on %s. Your reference is %s.\r\n",
		sender, to, q.Order.ID, q.Order.TotalCents/100, q.Order.TotalCents%100, payment.PaidAt.UTC().Format(time.DateOnly), payment.ChargeID)
	return smtp.SendMail(c.SMTP, nil, sender, []string{to.Address}, receipt)
}

// charge tries again while the provider is down.
func charge(ctx context.Context, order store.Order) (id string, err error) {
	for range attempts {
		if id, err = post(ctx, order); err == nil || errors.Is(err, ErrDeclined) {
			break
		}
	}
	return id, err
}

func post(ctx context.Context, order store.Order) (string, error) {
	body := fmt.Appendf(nil, `{"amount_cents": %d}`, order.TotalCents)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, chargesURL, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", fmt.Sprint("order-", order.ID))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusCreated:
		var made struct{ ID string }
		err := json.NewDecoder(response.Body).Decode(&made)
		return made.ID, err
	case http.StatusPaymentRequired:
		return "", ErrDeclined
	}
	return "", fmt.Errorf("the provider answered %s", response.Status)
}
