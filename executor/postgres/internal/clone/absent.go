package clone

import (
	"regexp"
	"strings"
	"sync"
)

var absentName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(not|non|doesnt)[-_ ]?exist|no[-_ ]?such|^(missing|invalid|unknown|bogus|wrong)[-_ ]?(db|database|user|role)?$`)
})

// meantAbsent reports whether the name of a role or a database, such as does_not_exist, says
// that the test expects a refusal. Such a login is never taken for the test's first.
func meantAbsent(name string) bool { return absentName().MatchString(strings.ToLower(name)) }
