package selection

import "hash/fnv"

// Shard is part Index, from 1, of Count. The zero Shard is the whole.
type Shard struct{ Index, Count int }

// Holds depends on the name alone, so machines agree whatever their stores hold.
func (s Shard) Holds(name string) bool {
	return s.Count == 0 || int(Rank(0, name)%uint64(s.Count)) == s.Index-1
}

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
