package selection

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/assay-build/assay/internal/toolchain"
)

func group(name string, tests int) toolchain.Group {
	unit := toolchain.Unit{File: "/w/" + name, Listed: true}
	for i := range tests {
		unit.Tests = append(unit.Tests, toolchain.Test{Name: fmt.Sprint("Test", i)})
	}
	return unit.Group(toolchain.Info{Workspace: "/w"})
}

// shardsOf returns the shards that hold an id.
func shardsOf(id string, count int, timings map[string]time.Duration, groups []toolchain.Group) (holders []int) {
	for index := 1; index <= count; index++ {
		if (Shard{index, count, timings}).Divide(groups).Holds(id) {
			holders = append(holders, index)
		}
	}
	return holders
}

func TestEachTestAndGroupIsInJustOneShard(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		groups, timings, count := []toolchain.Group(nil), map[string]time.Duration{"./gone:Test0": time.Hour}, 1+random.IntN(6)
		for i := range random.IntN(6) {
			groups = append(groups, group(fmt.Sprint("p", i), random.IntN(3)*random.IntN(12)))
			timings[fmt.Sprintf("./p%d:Test%d", i, random.IntN(9))] = time.Duration(random.IntN(60)) * time.Second
		}
		for _, g := range groups {
			ids := []string{g.Info().ID}
			for _, test := range g.Info().Tests {
				ids = append(ids, g.Info().ID+":"+test.Name)
			}
			for _, id := range ids {
				if holders := shardsOf(id, count, timings, groups); len(holders) != 1 {
					t.Fatalf("seed %d: %s is in the shards %v", seed, id, holders)
				}
			}
		}
	}
}

func TestShardsKeepGroupsTogetherAndFollowTimings(t *testing.T) {
	groups := []toolchain.Group{group("a", 2), group("b", 2), group("c", 2), group("d", 2)}
	timings := map[string]time.Duration{"./c:Test0/slow[DB=pg]": 2 * time.Second}
	var got []int
	for _, id := range []string{"./a:Test0", "./a:Test1", "./b:Test0", "./c:Test0", "./c:Test1", "./d:Test1"} {
		got = append(got, shardsOf(id, 2, timings, groups)...)
	}
	if want := []int{2, 2, 2, 1, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("got the shards %v, want %v", got, want)
	}
	large := []toolchain.Group{group("a", 400)}
	if first, last := shardsOf("./a:Test0", 4, nil, large), shardsOf("./a:Test399", 4, nil, large); first[0] == last[0] {
		t.Error("a group that is all the work was not divided")
	}
}
