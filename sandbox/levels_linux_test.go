package sandbox

var (
	allLevels       = []Level{Namespaces, Observed, None}
	observingLevels = []Level{Namespaces, Observed}
)
