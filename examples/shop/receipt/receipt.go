// Package receipt prints a cart.
package receipt

import (
	"fmt"
	"strings"

	"example.com/shop/cart"
	"example.com/shop/price"
)

// Print returns a line for each product, and the total.
func Print(c cart.Cart) string {
	var text strings.Builder
	for _, line := range c {
		fmt.Fprintf(&text, "%2d x %-8s %7s\n", line.Quantity, line.Product, price.Format(line.Each))
	}
	fmt.Fprintf(&text, "total %15s\n", price.Format(c.Total()))
	return text.String()
}
