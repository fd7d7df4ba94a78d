package watch

import (
	"strconv"
	"testing"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/series"
)

func TestOnlyEchoesEnd(t *testing.T) {
	const endless = 20
	for name, c := range map[string]struct {
		author           series.Author
		varies, newNames bool
		rounds           int
		warns            bool
	}{
		"saves":                    {series.User, true, false, endless, false},
		"seen writes":              {series.Tests, true, false, 1, false},
		"unseen, the same bytes":   {series.Either, false, false, 1, false},
		"unseen, other bytes":      {series.Either, true, false, mostEchoes, true},
		"unseen, ever other files": {series.Either, false, true, mostEchoes, true},
	} {
		var e echoes
		rounds := 0
		for ; rounds < endless; rounds++ {
			path, next := "log", change{author: c.author, unread: c.newNames}
			if c.varies {
				next.digest = cas.Join(strconv.Itoa(rounds))
			}
			if c.newNames {
				path += strconv.Itoa(rounds)
			}
			if !e.follow(map[string]change{path: next}) {
				break
			}
		}
		if warns := e.notices([]string{"log"}) != nil; rounds != c.rounds || warns != c.warns {
			t.Errorf("%s: %d rounds, warns: %v", name, rounds, warns)
		}
		if !e.follow(map[string]change{"data": {author: series.Either}}) {
			t.Errorf("%s: lost a change to another file", name)
		}
	}
}
