package probe

// recorderText is the logger that package os tells of each path and variable. The linker puts it in
// place, so it hears the first initialiser, and may use no variable that is set at run time.
// It writes the records that Log reads, if the action has a log.
//
// Package testing panics if it finds a logger as it starts its own log. Without a log, the recorder steps aside
// then. With one it must miss nothing, so it has testing believe that its logger is in place. The first test writes
// the head of testing's log, whose arrival still shows that the tests came to their end.
// The recorder holds no descriptor, which a test could count or close.
const recorderText = `
type _assayLoggerType interface {
	Chdir(string)
	Getenv(string)
	Open(string)
	Stat(string)
}

type _assayRecorder struct {
	mutex         _assay_sync.Mutex
	asked         bool
	path, private string
	written       map[string]bool
}

var (
	_assayState _assayRecorder
	_assayOwn   _assayLoggerType = &_assayState
	_assayOwed  bool
)

//go:linkname _assayLogger internal/testlog.logger
var _assayLogger = _assay_unsafe.Pointer(&_assayOwn)

// The linker takes the definition that has content.
//
//go:linkname _assayTestLog testing/internal/testdeps.log
var _assayTestLog = struct {
	mutex        _assay_sync.Mutex
	writer       *_assay_bufio.Writer
	set, content bool
}{content: true}

//go:linkname _assayBegin assay.begin
var _assayBegin = _assayWriteHead

//go:norace
func _assayWriteHead() {
	if _assayOwed && _assayTestLog.writer != nil {
		_assayOwed = false
		_assayTestLog.writer.WriteString("# test log\n")
	}
}

func (r *_assayRecorder) Getenv(name string) {
	if r.active() {
		r.once("e" + name)
	}
}

func (r *_assayRecorder) Chdir(name string) {
	if r.Stat(name); r.active() {
		r.once("c")
	}
}

func (r *_assayRecorder) Stat(name string) {
	if name == _assayOwnPath {
		return
	}
	if _assayWatchTimes(); r.active() {
		r.use("s", name)
	}
}

//go:norace
func (r *_assayRecorder) Open(name string) {
	_assayWatchTimes()
	n := len(name) - len(_assayTestLogName)
	switch starts := n > 0 && name[n:] == _assayTestLogName; {
	case starts && r.active():
		_assayTestLog.set, _assayOwed = true, true
		r.write("t")
	case starts:
		_assay_atomic.StorePointer(&_assayLogger, nil)
	case r.active():
		kind := "r"
		var callers [8]uintptr
		frames := _assay_runtime.CallersFrames(callers[:_assay_runtime.Callers(1, callers[:])])
		for more := true; more; {
			var frame _assay_runtime.Frame
			if frame, more = frames.Next(); frame.Function == "os.StartProcess" {
				kind = "x"
			}
		}
		r.use(kind, name)
	}
}

// active reports whether the action has a log.
func (r *_assayRecorder) active() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.asked {
		r.asked = true
		path, head := _assayFolder()+_assayLogName, make([]byte, 4096)
		fd, _ := _assay_syscall.Open(path, _assay_syscall.O_RDONLY|_assay_syscall.O_CLOEXEC, 0)
		if fd < 0 {
			_assayHit(_assayLost)
			return false
		}
		_assay_syscall.Read(fd, head)
		_assay_syscall.Close(fd)
		for i := 1; i < len(head) && r.path == ""; i++ {
			if head[i] == 0 {
				r.path, r.private, r.written = path, string(head[1:i])+"/", map[string]bool{}
			}
		}
	}
	return r.path != ""
}

func (r *_assayRecorder) write(record string) bool {
	fd, _ := _assay_syscall.Open(r.path, _assay_syscall.O_WRONLY|_assay_syscall.O_APPEND|_assay_syscall.O_CLOEXEC, 0)
	n, _ := _assay_syscall.Write(fd, []byte(record+"\x00"))
	if _assay_syscall.Close(fd); n != len(record)+1 {
		_assayHit(_assayLost)
	}
	return n > 0
}

func (r *_assayRecorder) once(record string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.written) >= _assayLimit {
		_assayHit(_assayLost)
	} else if !r.written[record] {
		r.written[record] = r.write(record)
	}
}

func (r *_assayRecorder) found(kind, path string, links uint64) {
	private := len(path) >= len(r.private) && path[:len(r.private)] == r.private
	if kind == "x" {
		r.write(kind + path)
	} else if !private {
		r.once(kind + path)
	} else if kind == "r" && links > 1 {
		r.write("h" + path)
	}
}

// use follows a name as the kernel is about to.
func (r *_assayRecorder) use(kind, name string) {
	if name == "" {
		return
	} else if name[0] != '/' {
		dir, err := _assay_syscall.Getwd()
		if name = dir + "/" + name; err != nil {
			_assayHit(_assayLost)
			return
		}
	}
	var status _assay_syscall.Stat_t
	path, links := "", uint64(0)
	for followed := 0; name != "" && followed <= 64; {
		end := 0
		for end < len(name) && name[end] != '/' {
			end++
		}
		element := name[:end]
		if name = name[end:]; name != "" {
			name = name[1:]
		}
		if element == "" || element == "." {
			continue
		} else if element == ".." {
			r.found("s", path+"/", 0)
			for path != "" && path[len(path)-1] != '/' {
				path = path[:len(path)-1]
			}
			if path != "" {
				path = path[:len(path)-1]
			}
			continue
		}
		next := path + "/" + element
		if err := _assay_syscall.Lstat(next, &status); err == _assay_syscall.ENOENT {
			r.found("m", next, 0)
			return
		} else if err != nil {
			r.found("s", path+"/", 0)
			return
		}
		if links = 0; status.Mode&_assay_syscall.S_IFMT == _assay_syscall.S_IFREG {
			links = uint64(status.Nlink)
		}
		if status.Mode&_assay_syscall.S_IFMT != _assay_syscall.S_IFLNK {
			path = next
			continue
		}
		r.found("r", next, 0)
		text := make([]byte, 4096)
		n, _ := _assay_syscall.Readlink(next, text)
		if n <= 0 {
			return
		} else if text[0] == '/' {
			path = ""
		}
		name, followed = string(text[:n])+"/"+name, followed+1
	}
	r.found(kind, path+"/", links)
}
`

// noRecorderText serves a toolchain whose logger cannot be set before start-up.
const noRecorderText = `
//go:linkname _assayBegin assay.begin
var _assayBegin = func() {}
`
