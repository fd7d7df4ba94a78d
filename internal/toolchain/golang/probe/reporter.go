package probe

import (
	"fmt"
	"go/version"
	"path"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// Imports lists what the Reporter may import besides unsafe. Package testing links them all.
var Imports = []string{"bufio", "os", "reflect", "runtime", "strconv", "strings", "sync", "sync/atomic", "syscall", "time"}

// Logs reports whether a toolchain's binaries can keep a Log. Before Go 1.24, package os
// kept its logger in a variable that cannot be set before start-up.
func Logs(env *gocmd.Environment) bool { return version.Compare(string(env.Release()), "go1.24") >= 0 }

// Reporter returns the file that hands a process's reports to its action. A binary with probes has just one.
func Reporter(name string, env *gocmd.Environment, race bool) []byte {
	body := mapperText + hitText + noRecorderText + noTimesText
	if Logs(env) {
		body = mapperText + hitText + recorderText + noTimesText
		if env.Settings["GOOS"] == "linux" && slices.Contains([]string{"amd64", "arm64"}, env.Settings["GOARCH"]) {
			body = mapperText + hitText + recorderText + timesText
		}
	}
	body += valuesText
	text := fmt.Appendf(nil, "package %s\n\n", name)
	for _, imported := range append(slices.Clip(Imports), "unsafe") {
		// A plain name could clash with one of the user's package.
		if alias := "_assay_" + path.Base(imported); strings.Contains(body, alias+".") {
			text = fmt.Appendf(text, "import %s %q\n", alias, imported)
		}
	}
	text = fmt.Appendf(text, "\nconst _assaySize, _assayFunctions, _assayTimes, _assayLost, _assayUntimed = %d, %d, %d, %d, %d\n",
		HitsSize, functionSlots, timeSlots, lostSlot, untimedSlot)
	text = fmt.Appendf(text, "const _assayHitsName, _assayLogName, _assayTestLogName, _assayLimit = %q, %q, %q, %d\n", HitsName, LogName, TestLogName, recordLimit)
	text = fmt.Appendf(text, "const _assayModule, _assayByModule, _assayByOthers = %q, %d, %d\n", env.Dir+"/", SysInModule, SysElsewhere)
	text = fmt.Appendf(text, "const _assayValuesName, _assayRace = %q, %t\n", ValuesName, race)
	return append(text, body...)
}

// mapperText maps the hits file. A child that runs the same binary finds that file beside
// it, with no help from the environment, and a crash loses nothing.
const mapperText = `
var _assayEarly [_assaySize]uint8

//go:linkname _assayHits assay.hits
var _assayHits = &_assayEarly

var _ = _assayMap()

func _assayFolder() string {
	path, err := _assay_os.Executable()
	if err != nil && len(_assay_os.Args) > 0 {
		path = _assay_os.Args[0]
	}
	n := len(path)
	for n > 0 && path[n-1] != '/' {
		n--
	}
	return path[:n]
}

//go:norace
func _assayMap() uint8 {
	_assayWatchTimes()
	fd, _ := _assay_syscall.Open(_assayFolder()+_assayHitsName, _assay_syscall.O_RDWR|_assay_syscall.O_APPEND|_assay_syscall.O_CLOEXEC, 0)
	if fd < 0 {
		return 0
	}
	mapped, _ := _assay_syscall.Mmap(fd, 0, _assaySize, _assay_syscall.PROT_READ|_assay_syscall.PROT_WRITE, _assay_syscall.MAP_SHARED)
	if len(mapped) > 0 {
		_assayHits = (*[_assaySize]uint8)(_assay_unsafe.Pointer(&mapped[0]))
		for slot := range _assayEarly {
			if _assayEarly[slot] != 0 {
				_assayHits[slot] = 1
			}
		}
		_assay_syscall.Write(fd, []byte{1})
	}
	_assay_syscall.Close(fd)
	return 0
}
`
