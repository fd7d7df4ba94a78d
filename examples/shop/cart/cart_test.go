package cart

import "testing"

func TestCount(t *testing.T) {
	if got := (Cart{{"tea", 450, 2}, {"mug", 900, 1}}).Count(); got != 3 {
		t.Errorf("got %d, want 3", got)
	}
}

func TestTotal(t *testing.T) {
	if got := (Cart{{"tea", 450, 2}, {"mug", 900, 1}}).Total(); got != 1800 {
		t.Errorf("got %d, want 1800", got)
	}
}

func TestBulkDiscount(t *testing.T) {
	if got := (Cart{{"tea", 450, 10}}).Total(); got != 4050 {
		t.Errorf("got %d, want 4050", got)
	}
}
