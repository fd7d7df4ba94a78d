package selection

import (
	"fmt"
	"testing"
)

func TestShardsAreCompleteDisjointAndEven(t *testing.T) {
	const tests, shards = 4000, 4
	total := 0
	for index := range shards {
		size := 0
		for i := range tests {
			if (Shard{index + 1, shards}).Holds(fmt.Sprintf("./p:Test%d", i)) {
				size++
			}
		}
		if total += size; size < tests/shards*9/10 {
			t.Errorf("shard %d has %d tests", index+1, size)
		}
	}
	if total != tests {
		t.Errorf("the shards hold %d tests", total)
	}
}
