// Package price does sums with money.
package price

import "fmt"

// Cents is an amount of money.
type Cents int

// Less takes a percentage off, rounding in the customer's favour.
func (c Cents) Less(percent int) Cents { return c * Cents(100-percent) / 100 }

// Format spells an amount in dollars.
func Format(c Cents) string { return fmt.Sprintf("$%d.%02d", c/100, c%100) }
