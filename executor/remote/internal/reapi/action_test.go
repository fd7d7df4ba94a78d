package reapi

import (
	"testing"
	"time"
)

// A cluster files results under these digests. If one changes, the results that
// earlier releases shared are lost.
func TestDigestsStayTheSame(t *testing.T) {
	var tree Tree
	tree.Add("run", NewBlob([]byte("program")), true)
	tree.Add("files/b/empty", NewBlob(nil), false)
	tree.Add("files/a", NewBlob([]byte("text")), false)
	root, _ := tree.Encode()
	for want, action := range map[string]Action{
		"18dbf229744edb950532c5315c38e3526214db285aa75c480a8a0707bf5bbaa4/142": {
			Args: []string{"assay-results", "1"}, Input: NewBlob(nil).Digest, Outputs: []string{"0", "1"}, Salt: []byte{0, 0xff},
		},
		"06804e04dd7dfc071f1f954bd26fd37b2c36aaa20859bf834de761210f7c48ef/182": {
			Args: []string{"./run", ""}, Input: root, Outputs: []string{"z", "a"}, Timeout: 1500 * time.Millisecond, DoNotCache: true,
			Platform: map[string]string{"pool": "", "OSFamily": "linux"},
		},
	} {
		if got, _ := action.Encode(); got.Digest.String() != want {
			t.Errorf("%v has the digest %s, want %s", action.Args, got.Digest, want)
		}
	}
}
