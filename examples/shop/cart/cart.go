// Package cart holds what a customer is about to buy.
package cart

import "example.com/shop/price"

// Line is some number of one product.
type Line struct {
	Product  string
	Each     price.Cents
	Quantity int
}

// Cart is a list of lines.
type Cart []Line

// Count returns the number of items.
func (c Cart) Count() int {
	count := 0
	for _, line := range c {
		count += line.Quantity
	}
	return count
}

// Total returns the sum to pay. Ten or more of a product cost a tenth less.
func (c Cart) Total() price.Cents {
	var total price.Cents
	for _, line := range c {
		cost := line.Each * price.Cents(line.Quantity)
		if line.Quantity >= 10 {
			cost = cost.Less(10)
		}
		total += cost
	}
	return total
}
