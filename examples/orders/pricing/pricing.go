// Package pricing works out what an order costs.
package pricing

const (
	shippingCents     = 495
	freeShippingCents = 5000
	bulkQuantity      = 10
)

// Line is some number of one product.
type Line struct {
	PriceCents int64
	Quantity   int
}

// Total takes a tenth off each line of ten or more, and adds shipping to small orders.
func Total(lines []Line) int64 {
	var total int64
	for _, line := range lines {
		cost := line.PriceCents * int64(line.Quantity)
		if line.Quantity >= bulkQuantity {
			cost -= cost / 10
		}
		total += cost
	}
	if total < freeShippingCents {
		total += shippingCents
	}
	return total
}
