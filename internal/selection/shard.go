package selection

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/toolchain"
)

const (
	// buildTime and testTime are assumed of building a group, and of a test that has no timing.
	buildTime = time.Second
	testTime  = 50 * time.Millisecond
)

// Shard is part Index, from 1, of Count. The zero Shard is the whole.
type Shard struct {
	Index, Count int
	// Timings holds how long tests took, by id. Every shard must get the same.
	Timings map[string]time.Duration
}

// Division says which shard has each group, and each test of a group that is too large for one.
// It depends on the groups and the timings alone, so machines agree whatever their stores hold.
type Division struct {
	shard  Shard
	places map[string]int
}

// share is a group, or some of its tests.
type share struct {
	ids  []string
	cost time.Duration
}

// Divide gives the largest share left to the shard that has least. Each tool's groups are
// divided by themselves, so that a machine which lacks one tool moves no other's tests.
func (s Shard) Divide(groups []toolchain.Group) Division {
	d := Division{s, map[string]int{}}
	if s.Count == 0 {
		return d
	}
	byTool, costs := map[string][]*toolchain.Info{}, s.costs()
	for _, g := range groups {
		byTool[g.Info().Tool] = append(byTool[g.Info().Tool], g.Info())
	}
	for _, infos := range byTool {
		shares := s.shares(infos, costs)
		slices.SortStableFunc(shares, func(a, b share) int { return cmp.Or(cmp.Compare(b.cost, a.cost), strings.Compare(a.ids[0], b.ids[0])) })
		loads := make([]time.Duration, min(s.Count, len(shares)))
		for _, next := range shares {
			least := slices.Index(loads, slices.Min(loads))
			loads[least] += next.cost
			for _, id := range next.ids {
				d.places[id] = least + 1
			}
		}
	}
	return d
}

// costs sums the timings under each start of an id that ends before a colon, a slash or a bracket.
// So a file has those of its tests, and a test those of its subtests and variants.
func (s Shard) costs() map[string]time.Duration {
	costs := map[string]time.Duration{}
	for id, spent := range s.Timings {
		for i, c := range id + ":" {
			if c == ':' || (c == '/' || c == '[') && strings.Contains(id[:i], ":") {
				costs[id[:i]] += spent
			}
		}
	}
	return costs
}

// shares keeps a group whole unless that is more than a shard should have.
func (s Shard) shares(groups []*toolchain.Info, costs map[string]time.Duration) (shares []share) {
	costOf := func(g *toolchain.Info, test toolchain.Test) time.Duration {
		if g.Open {
			return costs[g.ID]
		} else if spent, known := costs[g.ID+":"+test.Name]; known {
			return spent
		}
		return testTime
	}
	var total time.Duration
	sums := make([]time.Duration, len(groups))
	for i, g := range groups {
		for _, test := range g.Tests {
			sums[i] += costOf(g, test)
		}
		total += buildTime + sums[i]
	}
	for i, g := range groups {
		fair := total / time.Duration(s.Count)
		// A tenth too much is cheaper than building the group twice.
		parts := min(1+sums[i]/max(fair+fair/10, 1), time.Duration(s.Count))
		next := share{[]string{g.ID}, buildTime}
		for _, test := range g.Tests {
			if parts > 1 && next.cost-buildTime >= sums[i]/parts && len(next.ids) > 0 {
				shares, next = append(shares, next), share{nil, buildTime}
			}
			next.ids, next.cost = append(next.ids, g.ID+":"+test.Name), next.cost+costOf(g, test)
		}
		shares = append(shares, next)
	}
	return shares
}

// Holds reports whether this shard has a group's own work, or a test, by its id.
func (d Division) Holds(id string) bool { return d.shard.Count == 0 || d.places[id] == d.shard.Index }

// Rank places a name in the order that a seed gives.
func Rank(seed int64, name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // It cannot fail.
	// FNV's own bits are too regular for names that differ in their last letter.
	x := hash.Sum64() + uint64(seed)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
