package pricing

import "testing"

func TestSmallOrdersPayShipping(t *testing.T) {
	if got := Total([]Line{{PriceCents: 1200, Quantity: 2}}); got != 2895 {
		t.Errorf("got %d, want 2895", got)
	}
}

func TestBulkDiscount(t *testing.T) {
	if got := Total([]Line{{PriceCents: 850, Quantity: 10}, {PriceCents: 1200, Quantity: 1}}); got != 8850 {
		t.Errorf("got %d, want 8850", got)
	}
}
