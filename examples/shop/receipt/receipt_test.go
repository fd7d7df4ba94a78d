package receipt

import (
	"flag"
	"os"
	"testing"

	"example.com/shop/cart"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func TestPrint(t *testing.T) {
	const golden = "testdata/receipt.txt"
	got := Print(cart.Cart{{Product: "tea", Each: 450, Quantity: 2}, {Product: "mug", Each: 900, Quantity: 1}})
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
