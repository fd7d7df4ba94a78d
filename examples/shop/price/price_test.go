package price

import (
	"fmt"
	"testing"
)

func TestLess(t *testing.T) {
	if got := Cents(999).Less(10); got != 899 {
		t.Errorf("got %d, want 899", got)
	}
}

func ExampleFormat() {
	fmt.Println(Format(1205))
	// Output: $12.05
}
