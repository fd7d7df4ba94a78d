package probe

// timesText notes each modification time that a process asks package os for. Every FileInfo of that
// package has one type, so two of its methods are wrapped: in its table for fs.FileInfo, and in the
// list from which the runtime makes other tables and answers reflection. The layouts are those of
// ITab, PtrType, UncommonType and Method in Go's internal/abi. They are checked before they are changed.
const timesText = `
type _assayTable struct {
	_       uintptr
	kind    *_assayKind
	_       uint32
	methods [6]uintptr
}

type _assayKind struct {
	_     [7]uintptr
	extra struct {
		_             int32
		_, exported   uint16
		offset        uint32
	}
}

type _assayMethod struct{ _, _, byTable, direct int32 }

const _assayModTimeAt, _assaySysAt, _assayOwnPath = 1, 5, "/./."

var (
	_assayTimesOnce  _assay_sync.Once
	_assayOld        [6]uintptr
	_assayOldModTime func(_assay_unsafe.Pointer) _assay_time.Time
	_assayOldSys     func(_assay_unsafe.Pointer) interface{}
)

//go:norace
func _assayModTime(info _assay_unsafe.Pointer) _assay_time.Time {
	modified := _assayOldModTime(info)
	_assayHit(_assayFunctions + uint32(uint64(modified.UnixNano())%_assayTimes))
	return modified
}

//go:norace
func _assaySys(info _assay_unsafe.Pointer) interface{} {
	_assayHit(_assayFunctions + uint32(uint64(_assayOldModTime(info).UnixNano()+_assayAsker())%_assayTimes))
	return _assayOldSys(info)
}

// _assayAsker looks past any Sys that only hands the status on.
func _assayAsker() int64 {
	var callers [8]uintptr
	frames := _assay_runtime.CallersFrames(callers[:_assay_runtime.Callers(3, callers[:])])
	frame, more := frames.Next()
	for more && _assay_strings.HasSuffix(frame.Function, ".Sys") {
		frame, more = frames.Next()
	}
	name := _assay_strings.TrimPrefix(frame.File, _assayModule)
	if name == frame.File || _assay_strings.Contains(name, "@") || _assay_strings.Contains("/"+name, "/vendor/") {
		return _assayByOthers
	}
	return _assayByModule
}

func _assayWatchTimes() {
	_assayTimesOnce.Do(func() {
		if !_assayWrap() {
			_assayHit(_assayUntimed)
		}
	})
}

//go:norace
//go:nocheckptr
func _assayWrap() bool {
	// The calls keep the linker from dropping the two methods.
	info, err := _assay_os.Lstat(_assayOwnPath)
	if err != nil || info.Sys() == nil || info.ModTime().IsZero() {
		return false
	}
	table := *(**_assayTable)(_assay_unsafe.Pointer(&info))
	extra := &table.kind.extra
	if extra.exported != 6 {
		return false
	}
	list := (*[6]_assayMethod)(_assay_unsafe.Pointer(uintptr(_assay_unsafe.Pointer(extra)) + uintptr(extra.offset)))
	_assayOld = table.methods
	if int32(_assayOld[_assaySysAt]-_assayOld[_assayModTimeAt]) != list[_assaySysAt].byTable-list[_assayModTimeAt].byTable {
		return false
	}
	*(**uintptr)(_assay_unsafe.Pointer(&_assayOldModTime)) = &_assayOld[_assayModTimeAt]
	*(**uintptr)(_assay_unsafe.Pointer(&_assayOldSys)) = &_assayOld[_assaySysAt]
	if !_assayUnlock(_assay_unsafe.Pointer(table), _assay_unsafe.Sizeof(*table)) || !_assayUnlock(_assay_unsafe.Pointer(list), _assay_unsafe.Sizeof(*list)) {
		return false
	}
	modTime, sys := _assayModTime, _assaySys
	table.methods[_assayModTimeAt] = **(**uintptr)(_assay_unsafe.Pointer(&modTime))
	table.methods[_assaySysAt] = **(**uintptr)(_assay_unsafe.Pointer(&sys))
	for i := range list {
		moved := int32(table.methods[i] - _assayOld[i])
		if list[i].direct == list[i].byTable {
			list[i].direct += moved
		}
		list[i].byTable += moved
	}
	return true
}

// Some linkers put constants in one page with code.
func _assayUnlock(at _assay_unsafe.Pointer, size uintptr) bool {
	before := uintptr(at) % uintptr(_assay_os.Getpagesize())
	const all = _assay_syscall.PROT_READ | _assay_syscall.PROT_WRITE | _assay_syscall.PROT_EXEC
	_, _, errno := _assay_syscall.RawSyscall(_assay_syscall.SYS_MPROTECT, uintptr(at)-before, before+size, all)
	return errno == 0
}
`

// noTimesText serves where those tables are not known to be writable.
const noTimesText = `
const _assayOwnPath = ""

func _assayWatchTimes() { _assayHit(_assayUntimed) }
`
